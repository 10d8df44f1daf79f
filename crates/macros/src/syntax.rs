//! Reading the items that the derives are put on.

use syn::{
    Attribute, Data, DeriveInput, Error, Field, Fields, Ident, LitStr, Result, ext::IdentExt,
};

pub(crate) fn name_of(ident: &Ident) -> String {
    ident.unraw().to_string()
}

/// The name under which an item is stored and sent: the one in `#[was("..")]`, or else its
/// identifier.
pub(crate) fn stored_name(ident: &Ident, attrs: &[Attribute]) -> Result<String> {
    let Some(attr) = attribute(attrs, "was")? else {
        return Ok(name_of(ident));
    };
    let name = attr
        .parse_args::<LitStr>()
        .ok()
        .map(|name| name.value())
        .filter(|name| !name.is_empty());
    name.ok_or_else(|| {
        Error::new_spanned(attr, "give the first name that it had: `#[was(\"hp\")]`")
    })
}

pub(crate) fn distinct<'a>(
    within: &Ident,
    names: impl IntoIterator<Item = &'a String>,
) -> Result<()> {
    let mut seen = std::collections::BTreeSet::new();
    let Some(name) = names.into_iter().find(|name| !seen.insert(*name)) else {
        return Ok(());
    };
    Err(Error::new_spanned(
        within,
        format!("two of its members would be stored as `{name}`"),
    ))
}

pub(crate) fn refuse_generics(input: &DeriveInput) -> Result<()> {
    if input.generics.params.is_empty() {
        return Ok(());
    }
    Err(Error::new_spanned(
        &input.generics,
        "a type is stored by its name, so it cannot be generic",
    ))
}

/// The fields of a struct, each with its identifier.
pub(crate) fn named_fields(input: &DeriveInput) -> Result<Vec<(&Ident, &Field)>> {
    refuse_generics(input)?;
    match &input.data {
        Data::Struct(data) if !matches!(data.fields, Fields::Unnamed(_)) => Ok(data
            .fields
            .iter()
            .filter_map(|field| Some((field.ident.as_ref()?, field)))
            .collect()),
        _ => Err(Error::new_spanned(
            &input.ident,
            "fields are stored by name: use a struct with named fields",
        )),
    }
}

/// The attribute of this name, if any. A second occurrence is an error.
pub(crate) fn attribute<'a>(attrs: &'a [Attribute], name: &str) -> Result<Option<&'a Attribute>> {
    let mut found = attrs.iter().filter(|attr| attr.path().is_ident(name));
    match (found.next(), found.next()) {
        (_, Some(second)) => Err(Error::new_spanned(
            second,
            format!("`#[{name}]` can stand here only once"),
        )),
        (first, None) => Ok(first),
    }
}

/// Whether there is a `#[name]`.
pub(crate) fn flag(attrs: &[Attribute], name: &str) -> Result<bool> {
    Ok(attribute(attrs, name)?
        .map(|attr| attr.meta.require_path_only())
        .transpose()?
        .is_some())
}
