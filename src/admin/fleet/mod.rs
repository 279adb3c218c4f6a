//! admin/fleet
