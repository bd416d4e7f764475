#!/usr/bin/env bash
# Builds a release: a static binary for each platform, and their checksums.
#
#	deploy/release.sh VERSION FOLDER [OS/ARCH...]
set -euo pipefail

if (($# < 2)) || [[ ! $1 =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$ ]]; then
	echo "usage: $0 VERSION FOLDER [OS/ARCH...], with a VERSION such as v1.2.3" >&2
	exit 2
fi
version=$1
mkdir -p "$2"
out=$(cd "$2" && pwd)
shift 2
(($#)) || set -- {linux,darwin,windows}/{amd64,arm64}

cd "$(dirname "$0")/.."
files=()
for platform; do
	os=${platform%/*} arch=${platform#*/}
	file=lacuna_${version}_${os}_$arch$(GOOS=$os GOARCH=$arch go env GOEXE)
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -ldflags "-s -w -X main.release=$version" -o "$out/$file" ./cmd/lacuna
	files+=("$file")
done
cp LICENSE "$out"
cd "$out"
shasum -a 256 "${files[@]}" | tee SHA256SUMS
