#include "support.h"

#include "naming/demangle.h"

TEST(names_read_as_their_authors_wrote_them)
{
	static const char *const cases[][2] = {
	        {"deflate", "deflate"},
	        {"deflate.isra.0.cold", "deflate"},
	        {"read@plt", "read@plt"},
	        {"_ZN2ns6Matrix8multiplyERKS0_", "ns::Matrix::multiply"},
	        {"_ZN2ns3runEv.constprop.3", "ns::run"},
	        {"_Znwm@plt", "operator new@plt"},
	        {"_Z4callIJidEEvDpT_", "call<int, double>"},
	        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
	        {"_ZN3foo12Bar$LT$T$GT$3new17h0123456789abcdefE.llvm.123", "foo::Bar<T>::new"},
	        {"_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar"},
	        {"_RINvC1a1bFG_RL0_hEuE", "a::b::<for<'a> fn(&'a u8)>"},
	        {"_Zbroken", "_Zbroken"},
	        {"CPyDef_nodes___Var_____init__", "nodes.Var.__init__"},
	        {"CPyPy_checker___TypeChecker____check.cold", "checker.TypeChecker._check"},
	        {"CPyDef___init___3_Box_obj_____call__", "__init___Box_obj.__call__"},
	        {"CPyDef_util_____top_level__", "util.<module>"},
	        {"CPyDef_fib", "fib"},
	        {"_ZN4shop5totalB2v1B8c8tJTIeFE5ArrayIdLi1EE", "shop.total"},
	        {"_ZN7cpython4shop1f12_3clocals_3e1gB3v12B8c8tJTIeFEd", "shop.f.<locals>.g"},
	        {"_ZN2ns4swapB6v15006Ev", "ns::swap[abi:v15006]"},
	};

	for (size_t i = 0; i < COUNT(cases); i++)
		assert_made(demangle(cases[i][0]), cases[i][1]);
}

/* a<T, T>, where T is the same again, 34 levels deep. */
static char *doubling(const char *prefix)
{
	char *type = mem_string("S0_IiiE");

	for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *digit; digit++) {
		SCOPED(mem_release) char *inner = type;

		type = mem_format("S0_I%sS%c_E", inner, *digit);
	}

	SCOPED(mem_release) char *whole = type;

	return mem_format("_Z1fI%s1aI%sEEvv", prefix, whole);
}

TEST(a_symbol_that_expands_without_end_stays_mangled)
{
	SCOPED(mem_release) char *symbol = doubling("");

	assert_made(demangle(symbol), symbol);
}

TEST(so_does_one_that_would_take_years_in_silence)
{
	SCOPED(mem_release) char *pack = doubling("Dp");
	const char *binder = "_RNvMINtC1a1bFGzzzzzzzzz_EuEu1f";

	for (int i = 0; i < 20; i++) {
		assert_made(demangle(pack), pack);
		assert_made(demangle(binder), binder);
	}
	assert_made(demangle("_ZN2ns3runEv"), "ns::run");
}

RUN_TESTS(CASE(names_read_as_their_authors_wrote_them), CASE(a_symbol_that_expands_without_end_stays_mangled),
          CASE(so_does_one_that_would_take_years_in_silence))
