use serde_json::json;

use super::*;

const SHOP: &str = r#"
<?xml version="1.0"?><s:shop xmlns:s="urn:shop" id="0"><item id="1">pen<price>1.5</price></item>
<item id="2"><![CDATA[i<k]]><item id="4">a &amp; b<price>2</price></item><price>12</price></item><s:item><price xmlns="urn:shop">3</price></s:item></s:shop>"#;

fn path(selector: &str) -> XPath {
    XPath::new(selector, &json!({"p": "urn:shop"})).unwrap()
}

#[test]
fn selectors_give_first_children_and_computed_values() {
    for (selector, expected) in [
        ("//item", "pen|i<k|a & b"),
        ("/p:shop/item[last()]/@id", "2"),
        ("//p:item", ""),
        ("//p:price", "3"),
        ("//item[price > 1.6]/@id", "2|4"),
        ("//price[. = 2]/ancestor::*/@id", "0|2|4"),
        ("name(/*/*[3])", "s:item"),
        ("count(//price) div 2", "1.5"),
        ("boolean(//missing)", "false"),
        ("concat(//item, '!')", "pen1.5!"),
    ] {
        assert_eq!(path(selector).select_text(SHOP).unwrap().join("|"), expected, "{selector}");
    }
}

#[test]
fn plain_paths_find_what_the_general_evaluator_finds() {
    const STEPS: [&str; 12] = [
        "item",
        "*",
        "price",
        "p:item",
        "@id",
        "@*",
        "text()",
        "item[@id='2']",
        "item[@id='absent']",
        "*[price='2']",
        "*[local-name()='price']",
        "*[text()='pen']",
    ];
    let xml = Xml::parse(SHOP, false).unwrap().unwrap();
    for (first, second) in STEPS.iter().flat_map(|first| STEPS.map(|second| (first, second))) {
        for selector in [
            format!("//{first}/{second}"),
            format!("//{first}//{second}"),
            format!("*/{first}/{second}"),
        ] {
            let path = path(&selector);
            assert!(path.is_plain(), "{selector}");
            assert_eq!(path.select(&xml), path.evaluate(&xml, &OnceCell::new()), "{selector}");
        }
    }
}

#[test]
fn bad_selectors_are_refused() {
    for selector in ["//[", "nosuch(1)", "count()", &"(".repeat(9_999), &"a or ".repeat(9_999)] {
        assert!(XPath::new(selector, &Value::Null).is_err(), "{selector}");
    }
    assert!(
        path("//q:item").select_text(SHOP).unwrap_err().details["inner"]
            .as_str()
            .unwrap()
            .contains("`q`")
    );
}

#[test]
fn depth_and_entity_expansion_are_bounded() {
    let entities = |length, uses| {
        format!("<!DOCTYPE a [<!ENTITY e '{}'>]><a>{}</a>", "x".repeat(length), "&e;".repeat(uses))
    };
    assert_eq!(path("/a").select_text(&entities(2, 2)).unwrap().join("|"), "xxxx");
    for text in [entities(50_000, 50_000), ["<a>", "</a>"].map(|tag| tag.repeat(9_999)).concat()] {
        assert_eq!(path("/a").select_text(&text).unwrap_err().status(), 413);
    }
}

#[test]
fn a_selector_that_takes_cubic_time_is_stopped() {
    let text = format!("<a>{}</a>", "<b/>".repeat(4_000));
    let problem = path("//b[//b[string(/) = 'x']]").select_text(&text).unwrap_err();
    assert!(problem.message.contains("too many steps"), "{problem}");
}
