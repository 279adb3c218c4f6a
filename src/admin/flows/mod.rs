//! admin/flows
