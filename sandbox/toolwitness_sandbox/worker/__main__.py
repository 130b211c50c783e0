from toolwitness_sandbox.worker.main import main

main()
