//! Released functions and types that Ballast itself no longer uses, as thin adapters. Each is
//! exported where it was released.

pub(crate) mod capacity;
pub(crate) mod drain;
pub(crate) mod running_count;
