task: toolwitness_bank
custom_dataset: !function toolwitness.bank.tasks.lm_eval_task.load
test_split: test
output_type: generate_until
doc_to_text: prompt
doc_to_target: expected
generation_kwargs:
  # No stop sequence: the label is on the last line, after any reasoning.
  until: []
  do_sample: false
  max_gen_toks: 1024
process_results: !function toolwitness.bank.tasks.lm_eval_task.process_results
metric_list:
  - {metric: accuracy_all, aggregation: mean, higher_is_better: true}
  - metric: accuracy_parsed
    aggregation: !function toolwitness.bank.tasks.lm_eval_task.mean_of_parsed
    higher_is_better: true
  - metric: correct
    aggregation: !function toolwitness.bank.tasks.lm_eval_task.total
    higher_is_better: true
  - metric: wrong
    aggregation: !function toolwitness.bank.tasks.lm_eval_task.total
    higher_is_better: false
  - metric: unparsed
    aggregation: !function toolwitness.bank.tasks.lm_eval_task.total
    higher_is_better: false
metadata:
  version: 1
