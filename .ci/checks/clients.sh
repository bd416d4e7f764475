# Tests the built server with the real clients of MCP, LangGraph and mem0.
# sdk.sh lints these tests with the rest.
venv="$CI_TOOLS/clients"
export PYTHONPYCACHEPREFIX="$venv/bytecode"

python3 -m venv --without-pip "$venv"
npm ci --prefix test/clients --no-audit --no-fund &
npm=$!
python3 -m pip --python "$venv/bin/python" install -q --no-compile --no-deps -r .ci/requirements/clients.txt
wait "$npm"

"$venv/bin/python" -m pytest -q -p no:cacheprovider test/clients
node --test test/clients/*.test.js
