# Schemathesis makes requests from /openapi.json, valid and not. No reply may be
# a 5xx or depart from the document, and nothing invalid may be accepted.
# Arguments replace those that keep the run short, as in: --max-examples 200
(($#)) || set -- --phases coverage,fuzzing --max-examples 3 --seed 1

tools="$CI_TOOLS/schemathesis"
python3 -m venv "$tools"
"$tools/bin/pip" install -q --disable-pip-version-check --no-compile -r .ci/requirements/schemathesis.txt

work=$(mktemp -d)
cd "$work"
export LACUNA_OWNER_KEY=a-key-for-tests-only
mkfifo started
lacuna serve --data store --listen 127.0.0.1:0 --enable-forgetting --enable-erasure --embedder none --log-level error >started 2>log &
server=$!
trap 'kill $server; wait $server; rm -rf "$work"' EXIT
read -r _ _ url <started || { cat log; exit 1; }

# With random ids alone it would meet little but 404.
export LACUNA_DATA=store
first() { grep -oE "$1_[0-9A-Z]{26}" | sed -n 1p; }
memory=$(lacuna remember kept)
link=$(lacuna link "$memory" knows "$(lacuna remember derived --derived-from "$memory")" | first lnk)
erasure=$(lacuna erase --yes --json "$(lacuna remember gone)" | first era)
cat >schemathesis.toml <<TOML
[[operations]]
include-operation-id = ["updateMemory", "getVersion", "getHistory", "listLinks", "promote"]
parameters = { id = "$memory" }
[[operations]]
include-operation-id = ["updateLink"]
parameters = { id = "$link" }
[[operations]]
include-operation-id = ["getErasure", "getReceipt"]
parameters = { id = "$erasure" }
TOML

"$tools/bin/schemathesis" run "$url/openapi.json" --header "Authorization: Bearer $LACUNA_OWNER_KEY" \
	--no-shrink --suppress-health-check all --warnings off \
	--checks not_a_server_error,status_code_conformance,content_type_conformance,response_headers_conformance \
	--checks response_schema_conformance,negative_data_rejection,missing_required_header,unsupported_method "$@"
if grep level=ERROR log; then exit 1; fi
lacuna check
