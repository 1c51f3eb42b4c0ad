/* From symbols to the names that a profile shows. */
#include "symbolizer/lookup/names.h"
#include "symbolizer/resolve/cython_names.h"
#include "tests/unit/unit.h"

static void assert_named(const char *symbol, const char *expected)
{
    AUTO_BUFFER struct buffer stem = {0};
    AUTO_BUFFER struct buffer name = {0};
    buffer_put(&stem, symbol, name_stem_length(symbol));
    name_put_readable(&name, buffer_string(&stem));
    assert_string_equal(buffer_string(&name), expected);
}

static void pieces_have_their_functions_name(void **state)
{
    (void)state;
    assert_named("parse.cold", "parse");
    assert_named("parse.part.0.isra.1", "parse");
    assert_named("memcpy@@GLIBC_2.14", "memcpy");
    assert_named("memcpy@plt", "memcpy@plt");
    assert_named("runtime.partition", "runtime.partition");
}

static void cpp_and_rust_are_demangled(void **state)
{
    (void)state;
    assert_named("_ZN4shop4Cart3addEi.cold", "shop::Cart::add");
    assert_named("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write");
    assert_named("_RNvNtCs1234_4shop4cart3add", "shop::cart::add");
    assert_named("_Znonsense", "_Znonsense");
}

static void assert_cython(const char *symbol, const char *expected)
{
    AUTO_BUFFER struct buffer name = {0};
    CLEANUP(interner_deinit) struct interner symbols = {0};
    assert_int_equal(interner_add_string(&symbols, "__pyx_pw_3pkg_3lib_1first"), 0);
    assert_int_equal(cython_put_name(&name, symbol, &symbols) != CYTHON_NONE, expected[0] != '\0');
    assert_string_equal(buffer_string(&name), expected);
}

static void cython_has_its_sources_names(void **state)
{
    (void)state;
    assert_cython("__pyx_pw_3pkg_3mod_5Class_1method", "pkg.mod.Class.method");
    assert_cython("__pyx_f_3pkg_3mod_get_item", "pkg.mod.get_item");
    assert_cython("__pyx_pf_5mymod_first", "mymod.first");
    assert_cython("__pyx_pf_5mymod_6Parser___init__", "mymod.Parser.__init__");
    /* The serial number happens to be the length of the first word. */
    assert_cython("__pyx_pw_5mymod_3get_item", "mymod.get_item");
    assert_cython("__pyx_pf_5mymod_6Parser_2to_dict", "mymod.Parser.to_dict");
    assert_cython("__pyx_pf_3pkg_3lib_first", "pkg.lib.first");
    assert_cython("__pyx_pf_3pkg_3lib_other", "pkg.lib_other");
    assert_cython("__pyx_tp_descr_get_6pandas_5_libs_10properties_CachedProperty",
                  "pandas._libs.properties.CachedProperty.__get__");
    assert_cython("__pyx_getprop_3mod_5Block__locs", "mod.Block._locs.__get__");
    assert_cython("__pyx_pf_3mod_5Block_5_locs___get__", "mod.Block._locs.__get__");
    assert_cython("__pyx_tp_dealloc_3mod_Block", "mod.Block.__dealloc__");
    assert_cython("__pyx_tp_dealloc_3mod___pyx_scope_struct__rows",
                  "mod.rows.<closure>.__dealloc__");
    assert_cython("__pyx_tp_new_3mod___pyx_scope_struct_12___iter__",
                  "mod.__iter__.<closure>.__new__");
    assert_cython("__pyx_nb_add_3mod_Block_maybe_call_slot", "mod.Block.__add__");
    assert_cython("__pyx_nb_add_3mod___pyx_lambda_funcdef_a_maybe_call_slot", "mod.lambda.__add__");
    assert_cython("__pyx_fuse_1__pyx_f_3mod_count", "mod.count");
    assert_cython("__pyx_pw_3mod_89__pyx_fuse_6__pyx_f_3mod_count", "mod.count");
    assert_cython("__pyx_pymod_exec_mod", "mod.<module>");
    assert_cython("__pyx_tp_new", "");
    assert_cython("__pyx_find_code_object", "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pieces_have_their_functions_name),
        cmocka_unit_test(cpp_and_rust_are_demangled),
        cmocka_unit_test(cython_has_its_sources_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
