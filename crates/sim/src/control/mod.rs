//! What a test can do to the world, from outside AWS's API.

mod hosts;
mod members;
mod services;

pub use hosts::Home;
