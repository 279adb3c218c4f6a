//! net/peer
