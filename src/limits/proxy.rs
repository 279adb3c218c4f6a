//! Bounds: proxy.
