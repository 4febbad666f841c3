#!/bin/sh
# Creates TEMPORAL_NAMESPACE with a long retention and longhaul's search attributes. It is safe to run again.
set -eu

prepare() {
  temporal operator namespace describe --namespace "$TEMPORAL_NAMESPACE" >/dev/null 2>&1 ||
    temporal operator namespace create --namespace "$TEMPORAL_NAMESPACE" --retention 3650d || return
  temporal operator search-attribute create --namespace "$TEMPORAL_NAMESPACE" \
    --name LonghaulAgent --type Keyword --name LonghaulWaiting --type Bool --name LonghaulLabels --type KeywordList
}

# The server opens its port before it serves, and takes some seconds to learn of a new namespace.
for _ in $(seq 60); do
  prepare && exit
  sleep 2
done
exit 1
