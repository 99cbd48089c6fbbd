//! What has become of work that was pushed for review.

pub mod earlier_push;
pub mod joint;
pub mod review;
mod shipment;

pub use self::shipment::{Shipment, shipment};
