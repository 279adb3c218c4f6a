use serde_json::json;

use super::{assert_fails, inject, server};
use crate::support::{Request, free_port};

const ECHO: &str = "c => ({ statusCode: 201, headers: { 'Set-Cookie': ['a', 'b'] },
    body: [c.request.method, c.request.path, c.request.headers['X-Tag'] ?? c.request.headers['x-tag'], c.request.body].join() })";

#[test]
fn http_and_https_call_another_imposter() {
    let server = server();
    for module in ["http", "https"] {
        let port = server.imposter(
            json!({ "protocol": module, "stubs": [{ "responses": [{ "inject": ECHO }] }] }),
        );
        let source = format!(
            "c => {{
                const options = {{ hostname: 'localhost', port: {port}, path: '/up?q', method: 'put', headers: {{ 'X-Tag': 't' }} }};
                const call = require('{module}').request(options, response => {{
                    let text = '';
                    response.setEncoding('utf8');
                    response.on('data', piece => {{ text += piece; }});
                    response.on('end', () => c.callback({{ body: [response.statusCode, response.headers['set-cookie'], text] }}));
                }});
                call.write('é');
                call.end('!');
            }}"
        );
        let seen = inject(&server, &source, &Request::get("/")).expect(200).json();
        assert_eq!(seen, json!([201, ["a", "b"], "PUT,/up,t,é!"]), "{module}");
    }
}

#[test]
fn fetch_follows_redirects_and_can_be_aborted() {
    let server = server();
    let echo = server.responding(json!([{ "inject": ECHO }]));
    let moved = json!({ "statusCode": 307, "headers": { "Location": format!("http://127.0.0.1:{echo}/new") } });
    let old = server.responding(json!([{ "is": moved }]));
    let slow = server.responding(json!([{ "is": {}, "behaviors": [{ "wait": 50_000 }] }]));
    let source = format!(
        "async () => {{
            const response = await fetch('http://127.0.0.1:{old}', {{ method: 'POST', headers: {{ 'X-Tag': 't' }}, body: 'b' }});
            const late = await fetch('http://127.0.0.1:{slow}', {{ signal: AbortSignal.timeout(20) }}).catch(error => error.name);
            return {{ body: [response.status, response.redirected, response.headers.get('Set-Cookie'), await response.text(), late] }};
        }}"
    );
    let seen = inject(&server, &source, &Request::get("/")).expect(200).json();
    assert_eq!(seen, json!([201, true, "a, b", "POST,/new,t,b", "TimeoutError"]));
}

#[test]
fn net_talks_to_a_tcp_imposter() {
    let server = server();
    let shout =
        json!([{ "responses": [{ "inject": "c => ({ data: c.request.data.toUpperCase() })" }] }]);
    let port = server.imposter(json!({ "protocol": "tcp", "stubs": shout }));
    let source = format!(
        "c => {{
            const socket = require('net').connect({{ host: '127.0.0.1', port: {port} }}, () => socket.write('hello'));
            socket.once('data', data => socket.end().on('close', () => c.callback({{ body: data.toString() }})));
        }}"
    );
    assert_eq!(inject(&server, &source, &Request::get("/")).expect(200).text(), "HELLO");
}

#[test]
fn a_refused_connection_is_an_error_event_or_else_fails_the_request() {
    let (server, closed) = (server(), free_port());
    for call in [
        format!("require('http').get('http://127.0.0.1:{closed}')"),
        format!("require('net').connect({closed}, '127.0.0.1')"),
    ] {
        let handled =
            format!("c => {{ {call}.on('error', error => c.callback({{ body: error.code }})); }}");
        assert_eq!(inject(&server, &handled, &Request::get("/")).text(), "ECONNREFUSED");
        let unhandled = inject(&server, &format!("c => {{ {call}; }}"), &Request::get("/"));
        assert_fails(unhandled, 500, &["stub 0", "ECONNREFUSED", &closed.to_string()]);
    }
}
