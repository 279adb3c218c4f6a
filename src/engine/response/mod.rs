//! engine/response
