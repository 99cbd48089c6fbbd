pub mod config;
pub mod error;
pub mod limits;
pub mod names;
pub mod ownership;
pub mod paths;
pub mod system;
pub mod text;
