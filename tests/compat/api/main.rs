//! Names every public item of the release, with its types. It is type-checked, and never run.
//!
//! The modules were generated from the release's rustdoc JSON. An error in one is a break in the
//! library: mend it there.
#![allow(deprecated, unused)]

/// A function, as a pointer of this type.
macro_rules! function {
    ($function:expr, $type:ty) => {
        const _: $type = $function;
    };
}

/// A struct with these public fields, and with `..` perhaps others.
macro_rules! fields {
    ($name:ty { $($field:ident: $type:ty,)* .. }) => {
        const _: fn($name) = |mut value| { $(let _: *mut $type = &raw mut value.$field;)* };
    };
    ($name:path { $($field:ident: $type:ty),* }) => {
        fields!($name { $($field: $type,)* .. });
        const _: fn($name) -> $name = |value| { $name { $($field: value.$field),* } };
    };
}

/// An enum that these patterns cover, and the types of what they bind.
macro_rules! variants {
    ($name:ty { $($pattern:pat $(=> ($($field:ident: $type:ty),*))?),* }) => {
        const _: fn($name) = |value| match value {
            $($pattern => { $($(let _: $type = $field;)*)? })*
        };
    };
}

/// A type with these traits.
macro_rules! traits {
    ($name:ty: $($bounds:tt)*) => {
        const _: () = {
            const fn has<T: $($bounds)*>() {}
            has::<$name>()
        };
    };
}

#[rustfmt::skip]
mod aws;
#[rustfmt::skip]
mod core;
#[rustfmt::skip]
mod lab;
#[rustfmt::skip]
mod sim;

fn main() {}
