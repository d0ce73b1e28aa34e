//! Wording that the library's messages and the program's share.

use std::fmt::Display;

/// A number and its noun, which takes an `s` unless the number is 1: `3 frames`.
pub fn counted(number: impl Display, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}
