//! Bounds on predicates, selectors and the stub index.

/// Nested groups in a regular expression, and brackets or operators in a selector. Parsing
/// recurses, and patterns in use stay under ten.
pub const MAX_PATTERN_DEPTH: usize = 100;

/// The stack of the threads that read and compile configs. In a debug build, as tests embed, the
/// deepest selector or YAML that is allowed overflows the usual 2 MiB.
pub const CONTROL_STACK_BYTES: usize = 16 << 20;

/// Instructions of one regular expression, with counted repeats of groups written out.
pub const MAX_REGEX_INSTRUCTIONS: usize = 100_000;

/// Positions in a pattern, with every counted repeat written out, that are worth an automaton.
/// Building a larger one would hold up a core for longer than backtracking does.
pub const MAX_AUTOMATON_POSITIONS: u64 = 5_000;

/// Backtracking steps in one search that no automaton can take over: about a tenth of a second.
pub const MAX_REGEX_STEPS: usize = 20_000_000;

/// Choices that a backtracking search remembers, at 32 bytes each.
pub const MAX_REGEX_CHOICES: usize = 1 << 20;

/// Text up to this long is tried by backtracking first, which needs no automaton and no cache.
pub const SHORT_TEXT_BYTES: usize = 256;

/// The steps allowed for that try, several for each byte.
pub const SHORT_TEXT_STEPS: usize = 1_024;

/// Automata that one thread keeps a cache for.
pub const MAX_REGEX_CACHES: usize = 2_048;

/// The states that one such cache holds. Ordinary patterns need a few kilobytes.
pub const REGEX_CACHE_BYTES: usize = 512 << 10;

/// Nesting in a JSON or XML request body. Walking it recurses; real documents stay under fifty.
pub const MAX_DOCUMENT_DEPTH: usize = 256;

/// Values in a JSON body or nodes in an XML body: 100 MB or so of ordinary data.
pub const MAX_DOCUMENT_NODES: usize = 1 << 23;

/// What the entities declared in an XML body may add to it.
pub const MAX_ENTITY_BYTES: usize = 16 << 20;

/// Attributes of one XML element, namespaces declared around it, and entities of a document. The
/// parser searches each of these lists from its start; real documents stay in the hundreds.
pub const MAX_XML_NAMES: usize = 4_096;

/// Nodes that one selector may visit: a few passes over the largest document.
pub const MAX_SELECTOR_STEPS: usize = 4 * MAX_DOCUMENT_NODES;

/// Operators and brackets in one XPath or JSONPath filter, each of which can add a level to its
/// tree.
pub const MAX_SELECTOR_OPERATORS: usize = 500;

/// Expected keys or items that are each looked for from the start, which allocates nothing but
/// takes quadratic time.
pub const FEW_EXPECTED: usize = 16;

/// Stubs that are tested one by one, because that is as quick as a look-up.
pub const INDEX_LEAF_STUBS: usize = 3;

/// Look-ups in a row that narrow the stubs. Each uses another part of the request.
pub const MAX_INDEX_DEPTH: usize = 6;

/// Places in the index for one stub, which takes one for each branch of an `or`.
pub const MAX_INDEX_COPIES: usize = 1_024;

/// Conditions of one stub that the index chooses among.
pub const MAX_INDEX_CLAUSES: usize = 128;

/// How much of a prefix, suffix or substring the index looks for.
pub const MAX_INDEX_LITERAL_BYTES: usize = 256;

/// Stubs that are compared pair by pair for shadowing, which takes quadratic time.
pub const MAX_PAIRWISE_STUBS: usize = 200;
