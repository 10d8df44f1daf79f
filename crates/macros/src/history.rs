//! What a field has been in earlier versions: `#[was]` and `#[migrate]`.

use syn::{Attribute, Error, Expr, Field, Ident, LitStr, Result};

use crate::syntax::{distinct, stored_name};

pub(crate) struct History {
    /// The name under which the field is stored and sent. Empty for an unnamed field.
    pub(crate) name: String,
    /// The field's migrations, newest first.
    pub(crate) migrations: Vec<Migration>,
}

pub(crate) struct Migration {
    pub(crate) from: String,
    pub(crate) with: Expr,
    pub(crate) back: Expr,
}

pub(crate) fn of_fields<'a>(
    owner: &Ident,
    fields: impl IntoIterator<Item = &'a Field>,
) -> Result<Vec<History>> {
    let histories = fields
        .into_iter()
        .map(History::of)
        .collect::<Result<Vec<_>>>()?;
    let former = histories
        .iter()
        .flat_map(|history| &history.migrations)
        .map(|migration| &migration.from);
    distinct(
        owner,
        histories.iter().map(|history| &history.name).chain(former),
    )?;
    Ok(histories)
}

impl History {
    fn of(field: &Field) -> Result<Self> {
        let Some(ident) = &field.ident else {
            return match field
                .attrs
                .iter()
                .find(|attr| ["was", "migrate"].iter().any(|it| attr.path().is_ident(it)))
            {
                Some(attr) => Err(Error::new_spanned(
                    attr,
                    "this is for a field that has a name",
                )),
                None => Ok(Self {
                    name: String::new(),
                    migrations: Vec::new(),
                }),
            };
        };
        let name = stored_name(ident, &field.attrs)?;
        let attrs = field
            .attrs
            .iter()
            .filter(|attr| attr.path().is_ident("migrate"));
        Ok(Self {
            migrations: attrs
                .map(|attr| Migration::of(attr, &name))
                .collect::<Result<_>>()?,
            name,
        })
    }
}

impl Migration {
    fn of(attr: &Attribute, new_name: &str) -> Result<Self> {
        let usage =
            "expected `#[migrate(from = \"old_field\", with = old_to_new, back = new_to_old)]`";
        let mut from = None::<LitStr>;
        let mut with = None;
        let mut back = None;
        attr.parse_nested_meta(|option| {
            match option.path.get_ident().map(Ident::to_string).as_deref() {
                Some("from") => from = Some(option.value()?.parse()?),
                Some("with") => with = Some(option.value()?.parse()?),
                Some("back") => back = Some(option.value()?.parse()?),
                _ => return Err(option.error(usage)),
            }
            Ok(())
        })?;
        let ((from, with), back) = from
            .zip(with)
            .zip(back)
            .ok_or_else(|| Error::new_spanned(attr, usage))?;
        if from.value() == new_name {
            let rule =
                "a retyped field needs a new name, for older versions go on reading the old one";
            return Err(Error::new_spanned(from, rule));
        }
        Ok(Self {
            from: from.value(),
            with,
            back,
        })
    }
}
