//! Translates Rust's constants and records to C++, so that the host and the kernels cannot disagree.
//!
//! A module's root names Rust files in lines of the form `// From Rust: src/encode/constants.rs`. Its
//! header, from_rust.cuh, gets their top-level constants and records, and every record that those
//! mention. A record is a `repr(C)` struct with named fields, or an enum with an integer `repr`.

use std::{
    fmt::Write,
    path::{Path, PathBuf},
};

use quote::ToTokens;
use syn::{Attribute, Expr, GenericArgument, Item, Lit, PathArguments, Type};

use super::read;

/// The types that cuda/simt/simt.cuh defines under the same names.
const BUILT_IN: [&str; 9] = ["u8", "u16", "u32", "u64", "i32", "i64", "f32", "ConstPointer", "MutPointer"];

/// Every record of the crate, with its name and its file.
pub struct Records(Vec<(String, PathBuf, Item)>);

impl Records {
    pub fn find(files: &[PathBuf]) -> Self {
        let files = files.iter().filter(|file| read(file).contains("#[repr("));
        let records = files.flat_map(|file| {
            items(file).into_iter().filter_map(|item| Some((record_name(&item)?, file.clone(), item)))
        });
        Self(records.collect())
    }

    pub fn header_for(&self, root: &str) -> String {
        let text = "// Written by build.rs.\n#pragma once\n#include \"simt/simt.cuh\"\n".into();
        let mut header = Header { records: self, declared: Vec::new(), text };
        for file in root.lines().filter_map(|line| line.strip_prefix("// From Rust: ")) {
            println!("cargo::rerun-if-changed={file}");
            for item in items(file.as_ref()) {
                if let Item::Const(constant) = &item {
                    // Kernels count in 32 bits what the host counts in `usize`.
                    let kind = tokens(&constant.ty).replace("usize", "u32");
                    let (name, value) = (&constant.ident, expression(&constant.expr));
                    _ = writeln!(header.text, "constexpr {kind} {name} = {value};");
                } else if let Some(name) = record_name(&item) {
                    header.declare(&name, file.as_ref());
                }
            }
        }
        header.text
    }

    /// The record of this name that shares the longest path with the file that mentions it.
    fn nearest(&self, name: &str, user: &Path) -> &(String, PathBuf, Item) {
        for place in user.ancestors() {
            let mut found = self.0.iter().filter(|record| record.0 == name && record.1.starts_with(place));
            if let Some(record) = found.next() {
                assert!(found.next().is_none(), "{user:?} mentions {name}, and {place:?} has several");
                return record;
            }
        }
        panic!("{user:?} mentions {name}, which is not a record that kernels can share")
    }
}

struct Header<'a> {
    records: &'a Records,
    declared: Vec<String>,
    text: String,
}

impl Header<'_> {
    /// Adds a record, after those that it mentions.
    fn declare(&mut self, name: &str, user: &Path) {
        if BUILT_IN.contains(&name) || self.declared.iter().any(|known| known == name) {
            return;
        }
        self.declared.push(name.into());
        let (_, file, item) = self.records.nearest(name, user);
        println!("cargo::rerun-if-changed={}", file.display());
        let (head, body): (_, String) = match item {
            Item::Struct(record) => {
                let layout = repr(&record.attrs).unwrap_or_default();
                let alignment = layout.split_once("align").map(|(_, bytes)| format!("alignas{bytes} "));
                let fields = record.fields.iter().map(|field| {
                    let (kind, lengths) = self.field_type(&field.ty, file);
                    let field = field.ident.as_ref().unwrap_or_else(|| panic!("{name} has unnamed fields"));
                    format!("    {kind} {field}{lengths};\n")
                });
                (format!("struct {}{name}", alignment.unwrap_or_default()), fields.collect())
            }
            Item::Enum(record) => {
                let variants = record.variants.iter().map(|variant| match &variant.discriminant {
                    Some((_, value)) => format!("    {} = {},\n", variant.ident, expression(value)),
                    None => format!("    {},\n", variant.ident),
                });
                (format!("enum {name} : {}", repr(&record.attrs).unwrap_or_default()), variants.collect())
            }
            _ => unreachable!("only structs and enums are records"),
        };
        _ = writeln!(self.text, "// {}\n{head} {{\n{body}}};", file.display());
    }

    /// What C++ writes before a field's name, and after it.
    fn field_type(&mut self, kind: &Type, file: &Path) -> (String, String) {
        match kind {
            Type::Array(array) => {
                let (element, lengths) = self.field_type(&array.elem, file);
                (element, format!("[{}]{lengths}", expression(&array.len)))
            }
            Type::Path(path) if let Some(last) = path.path.segments.last() => {
                let mut name = last.ident.to_string();
                self.declare(&name, file);
                if let PathArguments::AngleBracketed(list) = &last.arguments
                    && let Some(GenericArgument::Type(target)) = list.args.first()
                {
                    let (target, lengths) = self.field_type(target, file);
                    name = format!("{name}<{target}{lengths}>");
                }
                (name, String::new())
            }
            _ => panic!("{file:?}: kernels have no type like {}", tokens(kind)),
        }
    }
}

/// Brackets keep Rust's order of operations, which is not always that of C++.
fn expression(value: &Expr) -> String {
    match value {
        Expr::Lit(literal) if let Lit::Int(number) = &literal.lit => number.base10_digits().into(),
        Expr::Lit(literal) if let Lit::Float(number) = &literal.lit => format!("{}f", number.base10_digits()),
        Expr::Path(name) => tokens(name),
        Expr::Paren(inner) => expression(&inner.expr),
        Expr::Cast(cast) if tokens(&cast.ty) == "usize" => expression(&cast.expr),
        Expr::Unary(unary) if tokens(&unary.op) == "-" => format!("-{}", expression(&unary.expr)),
        Expr::Binary(pair) => {
            format!("({} {} {})", expression(&pair.left), tokens(&pair.op), expression(&pair.right))
        }
        _ => panic!("kernels have no constant like {}", tokens(value)),
    }
}

fn record_name(item: &Item) -> Option<String> {
    match item {
        Item::Struct(record) if repr(&record.attrs)?.starts_with('C') => Some(record.ident.to_string()),
        Item::Enum(record) => repr(&record.attrs).map(|_| record.ident.to_string()),
        _ => None,
    }
}

fn repr(attributes: &[Attribute]) -> Option<String> {
    let attribute = attributes.iter().find(|attribute| attribute.path().is_ident("repr"))?;
    Some(attribute.meta.require_list().ok()?.tokens.to_string())
}

fn items(file: &Path) -> Vec<Item> {
    syn::parse_file(&read(file)).unwrap_or_else(|error| panic!("{file:?}: {error}")).items
}

fn tokens(syntax: &impl ToTokens) -> String {
    syntax.to_token_stream().to_string()
}
