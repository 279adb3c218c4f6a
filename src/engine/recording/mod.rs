//! engine/recording
