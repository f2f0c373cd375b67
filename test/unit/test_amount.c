/*
 * test_amount.c
 *	  Reading and writing amounts.
 */
#include <inttypes.h>
#include <stdio.h>

#include "check.h"
#include "algo/value/amount.h"

static AmountStatus
parse(const char *text, Amount *amount)
{
	return amount_parse(text, strlen(text), amount);
}

static void
quantities_have_their_values(void)
{
	static const char *const cases[][2] = {
		{"0", "0"},
		{"-0.0", "0"},
		{"0e999999999999999999999", "0"},
		{"+007.50", "7.5"},
		{"1.", "1"},
		{".5", "0.5"},
		{"500m", "0.5"},
		{"1u", "0.000001"},
		{"35714286n", "0.035714"},
		{"1k", "1000"},
		{"1e3", "1000"},
		{"1E+3", "1000"},
		{"15e-1", "1.5"},
		{"1E", "1000000000000000000"},
		{"1Ei", "1152921504606846976"},
		{"16G", "16000000000"},
		{"16GB", "16000000000"},
		{"16Gi", "17179869184"},
		{"16GiB", "17179869184"},
		{"1.2Gi", "1288490188.8"},
		{"0.0000005", "0.000001"},
		{"0.0000014999999999999999999999999999999999999999", "0.000001"},
		{"0.9999995", "1"},
		{"0.000000000000000000867361737988403547205962240695953369140625Ei", "1"},
		{"999999999999999999999999.9999994", "999999999999999999999999.999999"},
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++)
	{
		char text[AMOUNT_TEXT_SIZE];
		Amount amount = -1;

		CHECK_MSG(parse(cases[i][0], &amount) == AMOUNT_OK, "%s is refused", cases[i][0]);
		amount_format(amount, text);
		CHECK_STR(text, cases[i][1]);
	}
}

static void
bad_quantities_get_their_reasons(void)
{
	static const struct
	{
		const char *text;
		AmountStatus status;
	} cases[] = {
		{"", AMOUNT_NOT_A_NUMBER},
		{".", AMOUNT_NOT_A_NUMBER},
		{"-", AMOUNT_NOT_A_NUMBER},
		{"e3", AMOUNT_NOT_A_NUMBER},
		{"NaN", AMOUNT_NOT_A_NUMBER},
		{"1e3k", AMOUNT_NOT_A_NUMBER},
		{"1K", AMOUNT_UNKNOWN_UNIT},
		{"2mi", AMOUNT_UNKNOWN_UNIT},
		{"16gb", AMOUNT_UNKNOWN_UNIT},
		{"1e", AMOUNT_UNKNOWN_UNIT},
		{"0x10", AMOUNT_UNKNOWN_UNIT},
		{"-1", AMOUNT_NEGATIVE},
		{"-1e-30", AMOUNT_NEGATIVE},
		{"1e24", AMOUNT_TOO_LARGE},
		{"1000000Ei", AMOUNT_TOO_LARGE},
		{"999999999999999999999999.9999995", AMOUNT_TOO_LARGE},
		{"1e18446744073709551616", AMOUNT_TOO_LARGE},
		{"0.00000049", AMOUNT_TOO_SMALL},
		{"1n", AMOUNT_TOO_SMALL},
		{"1e-18446744073709551616", AMOUNT_TOO_SMALL},
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++)
	{
		Amount amount;
		AmountStatus status = parse(cases[i].text, &amount);

		CHECK_MSG(status == cases[i].status, "%s has status %d", cases[i].text, status);
	}
}

static void
extremes_are_written_whole(void)
{
	Amount largest = (Amount) (~(unsigned __int128) 0 >> 1);
	char text[AMOUNT_TEXT_SIZE];

	CHECK_INT(amount_format(-largest - 1, text), 41);
	CHECK_STR(text, "-170141183460469231731687303715884.105728");
	amount_format(-1, text);
	CHECK_STR(text, "-0.000001");
}

static void
bytes_take_the_largest_exact_unit(void)
{
	static const char *const cases[][2] = {
		{"0", "0"},
		{"1023", "1023"},
		{"1024", "1Ki"},
		{"1024.5", "1024.5"},
		{"1.5Gi", "1536Mi"},
		{"65536Mi", "64Gi"},
		{"2048Ei", "2048Ei"},
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++)
	{
		char text[AMOUNT_TEXT_SIZE];
		Amount amount = -1;

		parse(cases[i][0], &amount);
		amount_format_bytes(amount, text);
		CHECK_STR(text, cases[i][1]);
	}
}

static void
binary_units_round_as_integer_division_does(void)
{
	for (int round = 0; round < 20000; round++)
	{
		int64_t billionths = random_between(1, INT64_C(100000000000000));
		int step = (int) random_between(1, 6);
		Amount amount = -1;
		char text[64];

		snprintf(text,
				 sizeof(text),
				 "%" PRId64 ".%09" PRId64 "%ci",
				 billionths / 1000000000,
				 billionths % 1000000000,
				 " KMGTPE"[step]);
		parse(text, &amount);
		if (!CHECK_INT(amount, (((Amount) billionths << (10 * step)) + 500) / 1000))
			break;
	}
}

int
main(void)
{
	RUN(quantities_have_their_values);
	RUN(bad_quantities_get_their_reasons);
	RUN(extremes_are_written_whole);
	RUN(bytes_take_the_largest_exact_unit);
	RUN(binary_units_round_as_integer_division_does);
	return check_done();
}
