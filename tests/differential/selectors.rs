//! Imposters that echo what a regex, JSONPath or XPath selects from the body.

use serde_json::{Value, json};

use crate::generate::{Generator, Sample};

const ATOMS: &[&str] = &[
    "a", "b", "A", "é", "1", " ", ".", r"\d", r"\w", r"\W", r"\s", "[ab]", "[^a]", "[a-c1]",
    r"[\w-.]", "[]", "[^]", r"\x61", r"\u00c9", r"\n", "{", "]", r"\/", r"\p", r"\1", r"\141", "^",
    "$", r"\b", r"\B",
];

fn pattern(generator: &mut Generator, depth: u32) -> String {
    let term = |generator: &mut Generator| {
        let atom = if depth > 0 && generator.roll(4) == 0 {
            let opening = generator.pick(&["(", "(", "(?:", "(?=", "(?!", "(?<=", "(?<!"]);
            format!(
                "{opening}{})",
                generator.some(1..3, |generator| pattern(generator, depth - 1)).join("|")
            )
        } else {
            generator.pick(ATOMS).to_owned()
        };
        atom + generator
            .pick(&["", "", "", "", "", "", "", "*", "+", "?", "*?", "+?", "{2}", "{1,2}"])
    };
    generator.some(1..4, term).concat()
}

fn echoing(using: Value, predicates: Value, template: &str) -> Value {
    let copy = json!({"copy": {"from": "body", "into": "%", "using": using}});
    json!({"stubs": [{"predicates": predicates, "responses": [{"is": {"body": template}, "behaviors": [copy]}]}]})
}

fn posting(body: String) -> Sample {
    Sample { method: "POST", target: "/".into(), headers: String::new(), body }
}

/// Some bodies are long, because those take another path through Fissure.
pub fn regex_round(generator: &mut Generator) -> (Value, Vec<Sample>) {
    let (pattern, ignore_case) = (pattern(generator, 2), generator.roll(2) == 0);
    let options = json!({"ignoreCase": ignore_case, "multiline": generator.roll(4) == 0});
    let predicates = json!([{"matches": {"body": pattern}, "caseSensitive": !ignore_case}]);
    let using =
        json!({"method": "regex", "selector": format!("(x?)(?:{pattern})"), "options": options});
    let request = |generator: &mut Generator| {
        let letters = generator.some(1..9, |generator| {
            generator.pick(&["a", "a", "b", "A", "é", "É", "1", " ", "\n", "-", "{"])
        });
        posting(letters.concat() + &"#".repeat(if generator.roll(4) == 0 { 300 } else { 0 }))
    };
    (echoing(using, predicates, "<%>"), generator.some(20..21, request))
}

const JSON: &str = r#"{"shop": {"name": "Corner", "open": true, "tags": ["x", "y", "z"], "odd key": 1, "items": [
    {"name": "pen", "price": 1.50, "tags": ["x"], "maker": {"name": "Ace"}},
    {"name": "Ink", "price": 12, "code": "12"}, {"name": "pad", "price": 3, "code": null, "tags": []}]}, "name": "top"}"#;
const JSON_STARTS: &[&str] = &[
    "$.shop.items",
    "$..items",
    "shop.items",
    "$['shop'][\"items\"]",
    "$.shop.*",
    "$..tags",
    "$.shop",
];
const JSON_STEPS: &[&str] = &[
    "[*]",
    ".*",
    ".[1]",
    ".1",
    "[0]",
    "[-1]",
    "[-1:]",
    "[:2]",
    "[1:0]",
    "[::2]",
    "[0,2]",
    "[(@.length-1)]",
    ".*.*",
    "[*]^",
    "[?(@.code)]",
    "[?(!@.code)]",
    "[?(@.price<3)]",
    "[?(@.code==12)]",
    "[?(@.code===12)]",
    "[?(@.code!=null)]",
    "[?(@.price>1 && @.name!='pad')]",
    "[?(@.maker.name=='Ace')]",
    "[?(@.name.match(/^p/))]",
    "[?(@.name.length==3)]",
    "[?(@.tags && @.tags.includes('x'))]",
    "[?(@property==1)]",
    "[?(@.price*2>5 || @['name']==\"pen\")]",
    "[?(@.name.startsWith('p'))]",
    "[?(@.price==@root.shop.items[1].price)]",
    "[?(@.name.indexOf('a')>-1)]",
];
const JSON_ENDS: &[&str] = &[
    ".name",
    "..name",
    ".price",
    "[name,price]",
    ".name.length",
    ".tags.length",
    ".name~",
    "..*@string()",
];

const XML: &str = r#"<?xml version="1.0"?><s:shop xmlns:s="urn:shop" id="0">top<item id="1" kind="a">pen<price>1.5</price></item><!--note-->
<item id="2"><![CDATA[i<k]]><price>12</price><item id="4">a &amp; b<price>2</price></item></item><s:item id="3">pad<price xmlns="urn:shop">3</price></s:item></s:shop>"#;
const XML_STARTS: &[&str] = &[
    "//item",
    "/p:shop/item",
    "//p:item",
    "/*/*",
    "//*",
    "(//item)",
    "//p:*",
    "//price/parent::*",
    "/descendant::item",
];
const XML_FILTERS: &[&str] = &[
    "",
    "[1]",
    "[last()]",
    "[@kind]",
    "[@id='2']",
    "[@id=2]",
    "[price='12']",
    "[price>1.6]",
    "[not(@kind)]",
    "[local-name()='item']",
    "[name()='s:item']",
    "[contains(.,'&')]",
    "[text()='pen']",
    "[position()>1]",
    "[count(*)=2]",
    "[starts-with(normalize-space(.),'p')]",
    "[@id mod 2=1 or item]",
    "[string-length(text())=3]",
];
const XML_ENDS: &[&str] = &[
    "",
    "/@id",
    "/@*",
    "/price",
    "//price",
    "/text()",
    "/p:price",
    "/following-sibling::*",
    "/ancestor::*/@id",
    "/preceding-sibling::item",
    "|//@kind",
];

pub fn selector_round(generator: &mut Generator) -> (Value, Vec<Sample>) {
    let (method, parts, body) = match generator.roll(2) {
        0 => ("jsonpath", [JSON_STARTS, JSON_STEPS, JSON_ENDS], JSON),
        _ => ("xpath", [XML_STARTS, XML_FILTERS, XML_ENDS], XML),
    };
    let selector = parts.map(|options| generator.pick(options)).concat();
    let using = json!({"method": method, "selector": selector, "ns": {"p": "urn:shop"}});
    (echoing(using, json!([]), "<%[0]|%[1]|%[2]|%[3]|%[4]|%[5]>"), vec![posting(body.into())])
}
