#!/usr/bin/env bash
# Drives the binary with clients that others wrote. Usage: tests/clients/run.sh PATH_TO_FISSURE
# Needs curl, openssl, nghttp, h2load, Python and Node, and ports 9525 and 9545 to 9549 free.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
fissure=$(realpath "$1")
scratch=$(mktemp -d)
cd "$scratch"
unset http_proxy https_proxy HTTP_PROXY HTTPS_PROXY

expect() {
  local wanted=$1 output
  shift
  output=$("$@" 2>&1) || true
  grep -qaE -- "$wanted" <<<"$output" || { printf 'FAILED: %s\nwanted: %s\n%s\n' "$*" "$wanted" "$output"; exit 1; }
  echo "ok: $1 ($wanted)"
}

npm install --silent --prefix . @anev/ts-mountebank
python3 -m venv venv
venv/bin/pip install --quiet --disable-pip-version-check mbtest
openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost \
  -keyout key.pem -out cert.pem 2>/dev/null
cat >mocks.json <<'JSON'
[{"protocol": "http", "port": 9545, "defaultResponse": {"body": "plain"}},
 {"protocol": "https", "port": 9546, "defaultResponse": {"body": "secure"}}]
JSON

ln -s "$fissure" mb
./mb start --port 9525 --localOnly --configfile mocks.json --default-tls-cert cert.pem --default-tls-key key.pem >server.log &
trap './mb stop; rm -r "$scratch"' EXIT
curl --silent --retry 20 --retry-connrefused --retry-delay 1 --output /dev/null http://localhost:9525/

get=(curl --silent --write-out ' HTTP/%{http_version}' --cacert cert.pem)
expect '^plain HTTP/1.1$' "${get[@]}" http://localhost:9545/
expect '^plain HTTP/2$' "${get[@]}" --http2-prior-knowledge http://localhost:9545/
expect '^secure HTTP/2$' "${get[@]}" https://localhost:9546/
expect '^secure HTTP/1.1$' "${get[@]}" --http1.1 --tls-max 1.2 https://localhost:9546/

printf 'GET / HTTP/1.0\r\n\r\n' >request
handshake=(openssl s_client -connect localhost:9546 -CAfile cert.pem -ign_eof)
expect 'Verification: OK' "${handshake[@]}" -sess_out session <request
expect '^Reused, TLSv1.3' "${handshake[@]}" -sess_in session <request

expect '^plain$' nghttp http://localhost:9545/
expect 'secure' nghttp https://localhost:9546/
expect '5000 succeeded, 0 failed' h2load -n 5000 -c 4 -m 32 https://localhost:9546/
expect '5000 succeeded, 0 failed' h2load -n 5000 -c 4 -m 16 --h1 http://localhost:9545/

NODE_PATH=node_modules node "$here/ts-mountebank.cjs"
./mb stop
venv/bin/python "$here/mbtest_and_smtplib.py" ./mb
