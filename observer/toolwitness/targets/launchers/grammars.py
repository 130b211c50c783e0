"""The options of each launcher that toolwitness can follow, as `read_options` takes them."""

UV_INDEXES = """
    --index= --default-index= --index-url,-i= --extra-index-url= --find-links,-f= --no-index
"""
UV_ACCESS = f"""{UV_INDEXES}
    --index-strategy= --keyring-provider= --allow-insecure-host,--trusted-host= --offline
    --system-certs,--native-tls --config-file= --no-config
"""
UV_VERSIONS = """
    --resolution= --prerelease= --pre --prerelease-package= --fork-strategy= --exclude-newer=
    --exclude-newer-package= --no-sources --no-sources-package= --upgrade,-U --upgrade-package,-P=
"""
UV_BUILDS = "--no-build --no-build-package= --no-binary --no-binary-package="
UV_LIMITS = "--constraints,--constraint,-c= --overrides,--override= --torch-backend="
UV_SELECTION = """
    --extra= --all-extras --no-extra= --dev --no-dev --only-dev --group= --no-group= --only-group=
    --no-default-groups --all-groups --package= --all-packages --no-editable --no-editable-package=
    --locked --frozen --upgrade-group=
"""
_UV_HARMLESS = """
    --quiet,-q --verbose,-v --color= --no-progress --no-cache,-n --cache-dir= --refresh
    --refresh-package= --reinstall,--force-reinstall --reinstall-package= --link-mode=
    --compile-bytecode --managed-python --no-managed-python --python-preference=
    --no-python-downloads --no-env-file
"""
UV = f"""{UV_ACCESS} {UV_VERSIONS} {UV_BUILDS} {_UV_HARMLESS}
    --directory= --project= --python,-p= --isolated --env-file=
    --with,-w= --with-editable= --with-requirements=
"""
UVX = f"{UV} {UV_LIMITS} --from= --build-constraints,--build-constraint,-b="
UV_RUN = f"{UV} {UV_SELECTION} --module,-m --script,-s --no-project --no-sync --exact --active"

PIPX = """
    --spec= --python= --pip-args= --with= --backend= --index-url,-i= --editable,-e --path
    --no-cache --quiet,-q --verbose,-v
"""
PIP = """
    --index-url,-i= --extra-index-url= --find-links,-f= --no-index --pre --upgrade,-U
    --allow-insecure-host,--trusted-host= --constraints,--constraint,-c=
    --with-requirements,--requirement,-r= --no-cache-dir --force-reinstall --quiet,-q
"""

NPM_PASSED_ON = """
    --registry= --userconfig= --before= --min-release-age= --tag= --legacy-peer-deps --force
    --omit= --include= --offline --prefer-offline --strict-ssl --no-strict-ssl --cafile= --proxy=
    --https-proxy= --ignore-scripts
"""
NPM = f"""{NPM_PASSED_ON}
    --prefix,--dir,--cwd,-C= --workspace,-w= --package= --call,-c= --node-options=
    --yes,-y --no,--no-install --quiet,-q --silent,-s --verbose --loglevel= --cache=
    --prefer-online --no-update-notifier --no-audit --no-fund --no-progress --no-color
"""
NPX = f"{NPM} --package,-p="
PNPM = """
    --prefix,--dir,-C= --package= --registry= --silent,-s --reporter= --loglevel= --allow-build=
    --yes,-y
"""
YARN = "--prefix,--cwd= --package,-p= --quiet,-q --silent,-s"
BUNX = "--package,-p= --no,--no-install --silent --verbose --yes,-y"
