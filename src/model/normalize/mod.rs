//! model/normalize
