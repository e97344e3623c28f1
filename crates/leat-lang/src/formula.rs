//! Jinja expressions and blocks: compiling them, and resolving each name that they read.

use std::collections::HashMap;

use leat_core::check::impossible_value;
use leat_core::diagnostic::suggest;
use leat_core::expr::{Expr, Key, Ref, Root};
use leat_core::formula::{Formula, Read, Reads};
use leat_core::graph::sys_fields;
use leat_core::jinja::{Jinja, UnknownName};
use leat_core::{Code, Diagnostic, Name, Span, Type, print};
use leat_template::reads::{self, LOOP_ATTRIBUTES, Origin, Path};
use leat_template::{Dialect, compile_as};
use leat_yaml::Reader;

use crate::Lowering;
use crate::text::{LITERAL_BRACES, LITERAL_TAG};

/// Names that stand for a root in one block.
pub type Aliases = HashMap<String, Root>;

/// Which names of some Jinja are references.
pub enum Free<'a> {
    /// All that it does not set itself. One that names nothing is an error, with this added to its hint.
    All(&'a Aliases, Option<&'static str>),
    /// Only those that are followed by a field, name a step or a namespace, and are not among these variables.
    Unbound(&'a [Name]),
}

impl Lowering<'_> {
    /// `None` if it has a fault, which has been reported.
    pub(crate) fn expression(&mut self, text: &str, span: Span) -> Option<Formula> {
        let jinja = compile_as(Dialect::Expression, format!("{{{{ {text} }}}}").into(), span, self.limits);
        if let Some(error) = jinja.compiled.syntax_error() {
            let message = format!("`{}` is not an expression: {}", print::excerpt(text, 60), error.message);
            return self.read.refuse(Code::BadReference, span, message, hint_for_syntax(text));
        }
        let reads = self.checked_reads(&jinja, Free::All(&Aliases::new(), None));
        let first =
            reads.all.first().filter(|read| read.range.as_ref().is_some_and(|range| range.start == "{{ ".len()));
        let first = first.map(|read| self.graph.type_of(&Expr::Ref(read.reference.clone()))).unwrap_or_default();
        Some(Formula { ty: reads::type_of(&jinja.text, first), jinja, is_block: false, reads })
    }

    pub(crate) fn block(&mut self, text: String, span: Span, aliases: &Aliases) -> Option<Formula> {
        let jinja = compile_as(Dialect::References, text.into(), span, self.limits);
        if let Some(error) = jinja.compiled.syntax_error() {
            let at = self.read.source.embedded_line(span, &jinja.text, error.lines.first().copied().unwrap_or(1));
            let message = format!("this block does not parse: {}", error.message);
            return self.read.refuse(Code::JinjaSyntax, at, message, format!("correct it; {LITERAL_TAG}"));
        }
        let reads = self.checked_reads(&jinja, Free::All(aliases, Some(LITERAL_TAG)));
        Some(Formula { jinja, is_block: true, reads, ty: Type::String })
    }

    fn checked_reads(&mut self, jinja: &Jinja, free: Free<'_>) -> Reads {
        report_unknown_filters_and_tests(jinja, self.read);
        self.reads(jinja, free)
    }

    pub(crate) fn reads(&mut self, jinja: &Jinja, free: Free<'_>) -> Reads {
        let undeclared = jinja.compiled.free_names();
        let mut locator = self.read.source.locator(jinja.span);
        let mut located = 0;
        let mut reads = Reads::default();
        // By path: what it reads, if that is known.
        let mut resolved = Vec::<Option<Ref>>::new();
        for path in reads::paths(&jinja.text) {
            let end = path.end();
            let skipped = jinja.text.get(located..path.start).unwrap_or_default();
            let span = locator.next_after(skipped, &jinja.text[path.start..end]);
            located = end;
            let root = match (path.origin, &free) {
                (Origin::Local | Origin::ItemOf(_), _) => None,
                (Origin::Loop, _) => {
                    self.check_loop_attribute(&path, span, &free);
                    None
                }
                (_, Free::All(aliases, _)) if let Some(root) = aliases.get(path.name) => Some(*root),
                (_, Free::All(_, advice)) if undeclared.contains(path.name) || self.reads_known_root(&path) => {
                    Some(self.resolve_or_advise(path.name, span, *advice))
                }
                (_, Free::Unbound(bound))
                    if self.reads_known_root(&path) && !bound.iter().any(|it| **it == *path.name) =>
                {
                    Some(self.resolve(path.name, span))
                }
                _ => None,
            };
            let reference = match (root, path.origin) {
                (Some(root), _) => self.add_read(root, &path, span, &mut reads),
                (None, Origin::ItemOf(list)) => resolved[list].clone().and_then(|list| {
                    let is_list = matches!(self.graph.type_of(&Expr::Ref(list.clone())), Type::Array(_));
                    let first = Ref { path: [list.path.clone(), vec![Key::Index(0)]].concat(), span, ..list };
                    let item = is_list.then(|| self.followed(first, &path.keys).0)?;
                    reads.of_items.push(item.clone());
                    Some(item)
                }),
                (None, _) => None,
            };
            for (reference, value) in
                reference.iter().flat_map(|it| path.compared_with.iter().map(move |value| (it, value)))
            {
                let at = locator.clone().next(value);
                impossible_value(&self.graph, reference, value, at)
                    .into_iter()
                    .for_each(|error| self.read.report(error));
            }
            resolved.push(reference);
        }
        reads
    }

    fn check_loop_attribute(&self, path: &Path<'_>, span: Span, free: &Free<'_>) {
        let Some((Key::Name(name), _)) = path.keys.first() else { return };
        if !LOOP_ATTRIBUTES.contains(&&**name) {
            // A template with `variables` runs as in Jinja2, where an unknown name prints as nothing.
            let diagnostic = if matches!(free, Free::All(..)) { Diagnostic::error } else { Diagnostic::warning };
            let fault = diagnostic(Code::UnknownField, span, format!("`loop` has no attribute `{name}`"));
            self.read.report(fault.hint(suggest(name, LOOP_ATTRIBUTES, "its attributes")));
        }
    }

    /// Whether it reads a field of a step or a namespace, even one that has the name of a function of Jinja's.
    fn reads_known_root(&self, path: &Path<'_>) -> bool {
        !path.keys.is_empty() && self.is_known(path.name)
    }

    /// Gives the reference, unless the root is used whole.
    fn add_read(&self, root: Root, path: &Path<'_>, span: Span, reads: &mut Reads) -> Option<Ref> {
        let name = Name::from(path.name);
        if root == Root::Secrets {
            let error = Diagnostic::error(
                Code::SecretMisplaced,
                span,
                "a secret cannot be part of an expression or a template",
            );
            self.read.report(error.hint("give it braces of its own, outside any block, so that it can be masked"));
        }
        let [(Key::Name(field), field_end), rest @ ..] = &path.keys[..] else {
            let fields = self.all_fields(root, path.name, span).into_iter();
            reads.all.extend(fields.map(|field| Read {
                name: name.clone(),
                reference: Ref::new(root, field, span),
                range: None,
            }));
            return None;
        };
        let (reference, end) = self.followed(Ref::new(root, field.clone(), span), rest);
        let range = Some(path.start..end.unwrap_or(*field_end));
        let is_whole = reference.path.len() == rest.len();
        reads.all.push(Read { name, reference: reference.clone(), range });
        is_whole.then_some(reference)
    }

    /// Follows the keys as far as a path can. Jinja also takes an index into text. Gives where the last one ends.
    fn followed(&self, mut reference: Ref, keys: &[(Key, usize)]) -> (Ref, Option<usize>) {
        let mut end = None;
        for (key, key_end) in keys {
            if matches!(key, Key::Index(_)) && self.graph.type_of(&Expr::Ref(reference.clone())) == Type::String {
                break;
            }
            reference.path.push(key.clone());
            end = Some(*key_end);
        }
        (reference, end)
    }

    fn all_fields(&self, root: Root, name: &str, span: Span) -> Vec<Name> {
        match root {
            Root::Step(_) => vec![Ref::ALL_FIELDS.into()],
            Root::Inputs | Root::Conversation => self.graph.declared(root).iter().map(|it| it.name.clone()).collect(),
            Root::Sys => sys_fields().into_keys().collect(),
            Root::Env => {
                let message = format!("`{name}` cannot be read whole");
                self.read
                    .refuse(Code::BadReference, span, message, "name one setting, as in `env.API`")
                    .unwrap_or_default()
            }
            Root::Secrets | Root::Unknown => vec![Name::default()],
        }
    }
}

pub(crate) fn report_unknown_filters_and_tests(jinja: &Jinja, read: &Reader<'_>) {
    for UnknownName { kind, name, nearest, .. } in jinja.compiled.unknown_names() {
        let span = read.source.locator(jinja.span).next(name);
        let hint = nearest.map_or("the filters and tests are Jinja2's".into(), |it| format!("did you mean `{it}`?"));
        read.refuse::<()>(Code::JinjaSyntax, span, format!("there is no {} `{name}`", kind.name()), hint);
    }
}

pub(crate) fn hint_for_syntax(text: &str) -> String {
    let others = [
        ("&&", "and"),
        ("||", "or"),
        ("===", "=="),
        ("!==", "!="),
        ("??", "| default(…)"),
        ("?.", "."),
        (" ? ", "A if TEST else B"),
    ];
    if text.starts_with('#') && text.ends_with('#') {
        format!("that is Dify's spelling; write `{{{{ {} }}}}`", text.trim_matches('#'))
    } else if let Some((theirs, ours)) = others.iter().find(|(theirs, _)| text.contains(theirs)) {
        format!("expressions are Jinja's: for `{}`, write `{ours}`", theirs.trim())
    } else if text.starts_with('!') {
        "expressions are Jinja's: for `!`, write `not`".into()
    } else {
        format!("write `{{{{ step.field }}}}` or a Jinja expression, which names a step by its id; {LITERAL_BRACES}")
    }
}
