//! The shell of the HTML reports: one file, with no script and nothing fetched.

use std::time::SystemTime;

use maud::{DOCTYPE, Markup, PreEscaped, html};

/// A whole page with `title` as its heading. `style` is CSS added to the shared rules of `page.css`.
pub fn page(title: &str, style: &'static str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(include_str!("page.css"))) (PreEscaped(style)) }
            }
            body {
                h1 { (title) }
                (body)
                footer { "Written by mj2 " (env!("CARGO_PKG_VERSION")) " at " (now()) "." }
            }
        }
    };
    page.into_string()
}

/// The date and time in UTC, as RFC 3339 writes them.
pub fn now() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()
}

/// A list of names and values, such as the hardware of a run.
pub fn facts<'a>(facts: impl IntoIterator<Item = (&'a str, String)>) -> Markup {
    html! { dl { @for (name, value) in facts { dt { (name) } dd { (value) } } } }
}
