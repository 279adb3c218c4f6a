//! actors/perform
