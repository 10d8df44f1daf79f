//! Mistakes that the compiler must name. After a change, `TRYBUILD=overwrite` writes the expected messages anew.

#[test]
fn misuse_is_a_clear_compile_error() {
    trybuild::TestCases::new().compile_fail("tests/misuse/*.rs");
}
