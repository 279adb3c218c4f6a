//! A stub's `routePattern`, which names segments of the path.

pub(super) struct RoutePattern {
    segments: Box<[String]>,
}

impl RoutePattern {
    pub(super) fn new(pattern: &str) -> Self {
        Self { segments: segments(pattern).map(str::to_owned).collect() }
    }

    /// Each name with its segment as sent. There are none unless the whole path fits.
    pub(super) fn params<'a>(&'a self, path: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let mut sent = segments(path);
        let fits_next = |expected: &String| {
            sent.next().is_some_and(|sent| expected.starts_with(':') || expected == sent)
        };
        let fits = self.segments.iter().all(fits_next) && sent.next().is_none();
        let pairs = self.segments.iter().zip(segments(path)).filter(move |_| fits);
        pairs.filter_map(|(expected, sent)| Some((expected.strip_prefix(':')?, sent)))
    }
}

fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split('/')
}
