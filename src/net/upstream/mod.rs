//! net/upstream
