//! Any text renders, or fails with its file named. Text between known tags comes out as written.
#![no_main]

use fissure::actors::scripts::config::render_remote_template;

const NAME: &str = "mocks.ejs";

/// Tags, and what each gives.
const TAGS: [(&str, &str); 5] = [
    ("<%= '<é>' %>", "&lt;é&gt;"),
    ("<%- '<😀>'; %>", "<😀>"),
    ("<%# it's a\ncomment %>", ""),
    ("<% if (false) { %>no<% } // why -%>\r\n", ""),
    ("<%%", "<%"),
];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(text) = str::from_utf8(input) else { return };
    // An endless loop is stopped, but only after half a minute.
    if !["for", "while"].iter().any(|keyword| text.contains(keyword)) {
        match render_remote_template(NAME, text) {
            Ok(rendered) => {
                let origin = rendered.origin(rendered.text.len() / 2);
                assert!(origin.is_none_or(|(file, line)| file == NAME && line > 0));
            }
            Err(problem) => assert!(problem.message.starts_with(NAME), "{problem}"),
        }
    }

    let (mut template, mut expected) = (String::new(), String::new());
    for literal in text.split('%') {
        let (tag, value) = TAGS[literal.len() % TAGS.len()];
        template.extend([literal, tag, " "]);
        expected.extend([literal, value, " "]);
    }
    assert_eq!(render_remote_template(NAME, &template).expect("valid").text, expected);
});
