use std::path::PathBuf;

use fissure::actors::scripts::config::{
    Rendered, call_formatter, render_remote_template, render_template,
};
use fissure::model::Problem;
use serde_json::json;
use tempfile::TempDir;

/// Writes the files, and gives the path of the first.
fn write(files: &[(&str, &str)]) -> (TempDir, PathBuf) {
    let dir = TempDir::new().unwrap();
    for (name, text) in files {
        let path = dir.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let first = dir.path().join(files[0].0);
    (dir, first)
}

fn render(files: &[(&str, &str)]) -> Result<Rendered, Problem> {
    let (_dir, root) = write(files);
    render_template(&root, files[0].1)
}

#[test]
fn every_tag_means_what_it_does_in_ejs_2() {
    for (template, expected) in [
        ("<% for (i = 0; i < 3; i++) { %><%- i %>,<% } %>", "0,1,2,"),
        ("<%= '<a b=\"c\">&\\'' %>|<%- '<&>'; %>", "&lt;a b=&#34;c&#34;&gt;&amp;&#39;|<&>"),
        ("<%- null %><%= undefined %><%- 0 %>", "0"),
        ("a<%# it's a comment %>b<% // and this %>c<%- 1 // too %>", "abc1"),
        ("<%% literal %%> <%%= x %>", "<% literal %> <%= x %>"),
        ("<% if (true) { -%>\r\nkept\n<% } else { -%>\nnot<% } -%>\n\n", "kept\n\n"),
        ("a\n  <%_ var x = 1 _%>  \nb", "a\nb"),
        ("<% [1, 2].forEach(function (n) { %>é<%- n %><% }) %>", "é1é2"),
        ("<%- typeof process.env.PATH %> <%- typeof require %>", "string undefined"),
    ] {
        assert_eq!(render(&[("root.ejs", template)]).unwrap().text, expected, "{template}");
    }
}

#[test]
fn includes_follow_the_including_file_and_stringify_the_root() {
    let rendered = render(&[
        (
            "root.ejs",
            "<% const shared = 's' %><% include sub/old %>|<%- include('sub/new', { n: 1 }) %>",
        ),
        ("sub/old.ejs", "\u{feff}<%- shared %><% include leaf.json %>"),
        (
            "sub/new.ejs",
            "<%- typeof shared %><%- include('leaf.json') %><%- stringify(filename, 'sub/a.txt', { q: '\"' }) %>",
        ),
        ("sub/leaf.json", "[<%- locals.n %>]"),
        ("sub/a.txt", " <%- data.q %><% include c %>\r\n"),
        ("c.ejs", "<%- inject('b.txt') %>"),
        ("b.txt", "x\ny"),
    ]);
    assert_eq!(rendered.unwrap().text, r#"s[]|undefined[1]\"x\\ny"#);
}

#[test]
fn an_error_names_the_file_and_the_line() {
    for (inner, expected) in [
        (
            "\n<% if (true) { // note %>\n<%- missing %><% } %>",
            "inner.ejs:3: ReferenceError: missing",
        ),
        ("\n\n<% var = 1 %>", "inner.ejs:3: SyntaxError"),
        ("\n<%\n\n  null.x %>", "inner.ejs:4: TypeError"),
        ("\n<%- 1 ", "inner.ejs:2: could not find the %>"),
        ("\n<% include absent %>", "inner.ejs:2: Error: ENOENT"),
        ("\n<%- include('inner') %>", "inner.ejs:2: Error: includes nest"),
    ] {
        for root in
            ["\n<% include inner %>", "<%- include('inner') %>", "<%- stringify('inner.ejs') %>"]
        {
            let message =
                render(&[("root.ejs", root), ("inner.ejs", inner)]).err().unwrap().message;
            assert!(message.contains(expected), "{root} gave {message}");
        }
    }
}

#[test]
fn rendered_text_can_be_traced_to_its_template() {
    let rendered = render(&[
        ("root.ejs", "😀\n<%- include('a') %>\n<% include b %>\nROOT"),
        ("a.ejs", "\n\nAAA\n"),
        ("b.ejs", "\n<%- 'x\\nBBB' %>"),
    ]);
    let rendered = rendered.unwrap();
    for (text, file, line) in [("AAA", "a.ejs", 3), ("BBB", "b.ejs", 2), ("ROOT", "root.ejs", 4)] {
        let origin = rendered.origin(rendered.text.find(text).unwrap()).unwrap();
        assert!(origin.0.ends_with(file) && origin.1 == line, "{text} came from {origin:?}");
    }
}

#[test]
fn templates_change_nothing_and_remote_ones_read_nothing() {
    let (dir, secret) = write(&[("secret.txt", "hidden")]);
    let include = format!("<%- include({}) %>", json!(secret));
    assert!(
        render_remote_template("remote", &include).err().unwrap().message.contains("may not read")
    );

    let target = dir.path().join("written");
    let writer = format!("<% global.require('fs').writeFileSync({}, '') %>", json!(target));
    assert!(render(&[("root.ejs", &writer)]).is_err());
    assert!(!target.exists());
}

#[test]
fn a_formatter_is_a_module_that_may_be_async() {
    let (_dir, path) = write(&[(
        "format.js",
        "exports.load = options => new Promise(done => setTimeout(done, 1, { imposters: [options.port] }));
         exports.save = () => { throw new Error('no room'); };",
    )]);
    let module = path.with_extension("");
    assert_eq!(
        call_formatter(&module, "load", &[json!({ "port": 1 })]),
        Ok(json!({ "imposters": [1] }))
    );
    let message = call_formatter(&module, "save", &[]).unwrap_err().message;
    assert!(message.contains("no room") && message.contains("format.js:2"), "{message}");
}
