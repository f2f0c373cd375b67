/*
 * fuzz_amount.c
 *	  An amount that is read is in range, and both ways of writing it read back the same.
 */
#include "fuzz.h"

#include "algo/value/amount.h"

static bool
reads_back(Amount amount, int (*format)(Amount, char *))
{
	char text[AMOUNT_TEXT_SIZE];
	int length = format(amount, text);
	Amount again;

	return amount_parse(text, (size_t) length, &again) == AMOUNT_OK && again == amount;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	Amount amount;

	REQUIRE(amount_number_length((const char *) data, size) <= size);
	if (amount_parse((const char *) data, size, &amount) == AMOUNT_OK)
	{
		REQUIRE(amount >= 0 && amount < AMOUNT_LIMIT);
		REQUIRE(reads_back(amount, amount_format) && reads_back(amount, amount_format_bytes));
	}
	return 0;
}
