/*
 * amount.c
 *	  Reading and writing exact decimal amounts.
 */
#include <stdint.h>
#include <string.h>

#include "algo/value/amount.h"

#define DECIMAL_PLACES 6

/* AMOUNT_LIMIT is 10 to this power. */
#define MAX_DIGITS 30

/* An exponent is held here, far beyond what the digits of any text could offset. */
#define MAX_EXPONENT INT64_C(1000000000000)

typedef struct Unit
{
	const char *name;
	int power_of_ten;
	int power_of_two;
} Unit;

/*
 * Letter case matters, and "K" is left out, because tools disagree on whether
 * 1K, 16g and 16gb are powers of 1000 or of 1024.
 */
#define UNIT_COUNT 7

static const Unit units[] = {
	{"", 0, 0},		{"n", -9, 0},	{"u", -6, 0},	{"m", -3, 0},	{"k", 3, 0},	{"M", 6, 0},
	{"G", 9, 0},	{"T", 12, 0},	{"P", 15, 0},	{"E", 18, 0},	{"Ki", 0, 10},	{"Mi", 0, 20},
	{"Gi", 0, 30},	{"Ti", 0, 40},	{"Pi", 0, 50},	{"Ei", 0, 60},	{"B", 0, 0},	{"kB", 3, 0},
	{"KB", 3, 0},	{"MB", 6, 0},	{"GB", 9, 0},	{"TB", 12, 0},	{"PB", 15, 0},	{"EB", 18, 0},
	{"KiB", 0, 10}, {"MiB", 0, 20}, {"GiB", 0, 30}, {"TiB", 0, 40}, {"PiB", 0, 50}, {"EiB", 0, 60},
};

/* A number as written: its value is the digits, ignoring the point, times 10^exponent. */
typedef struct Decimal
{
	bool negative;
	bool has_exponent;
	const char *digits;
	const char *digits_end;
	int64_t exponent;
} Decimal;

int
amount_format(Amount amount, char text[AMOUNT_TEXT_SIZE])
{
	unsigned __int128 rest = amount < 0 ? -(unsigned __int128) amount : (unsigned __int128) amount;
	char reversed[AMOUNT_TEXT_SIZE];
	int count = 0;
	int length = 0;

	for (int place = -DECIMAL_PLACES; rest > 0 || place <= 0; place++, rest /= 10)
	{
		int digit = (int) (rest % 10);

		if (place == 0 && count > 0)
			reversed[count++] = '.';
		if (place >= 0 || digit > 0 || count > 0)
			reversed[count++] = (char) ('0' + digit);
	}
	if (amount < 0)
		text[length++] = '-';
	while (count > 0)
		text[length++] = reversed[--count];
	text[length] = '\0';
	return length;
}

/* In the largest unit that divides it, each unit being "base" times the last. */
static int
format_in_units(Amount amount, int base, const char *const names[UNIT_COUNT], char text[AMOUNT_TEXT_SIZE])
{
	int unit = 0;
	int length;

	for (; amount != 0 && unit + 1 < UNIT_COUNT && amount % (base * AMOUNT_ONE) == 0; unit++)
		amount /= base;
	length = amount_format(amount, text);
	memcpy(text + length, names[unit], strlen(names[unit]) + 1);
	return length + (int) strlen(names[unit]);
}

int
amount_format_bytes(Amount amount, char text[AMOUNT_TEXT_SIZE])
{
	static const char *const binary[UNIT_COUNT] = {"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"};
	static const char *const decimal[UNIT_COUNT] = {"", "k", "M", "G", "T", "P", "E"};

	/* Mebibytes are what tools report, even where they happen to end in zeros. */
	if (amount % (AMOUNT_ONE * 1000000) == 0 && amount % (AMOUNT_ONE << 20) != 0)
		return format_in_units(amount, 1000, decimal, text);
	return format_in_units(amount, 1024, binary, text);
}

static bool
digit_at(const char *at, const char *end)
{
	return at < end && *at >= '0' && *at <= '9';
}

static const char *
skip_digits(const char *at, const char *end)
{
	while (digit_at(at, end))
		at++;
	return at;
}

static const char *
scan_sign(const char *at, const char *end, bool *negative)
{
	*negative = at < end && *at == '-';
	return at < end && (*at == '-' || *at == '+') ? at + 1 : at;
}

/* An "E" with no digits after it is not an exponent but the start of a unit. */
static const char *
scan_exponent(const char *start, const char *end, Decimal *decimal)
{
	const char *at;
	int64_t exponent = 0;
	bool negative;

	if (start == end || (*start != 'e' && *start != 'E'))
		return start;
	at = scan_sign(start + 1, end, &negative);
	if (!digit_at(at, end))
		return start;
	for (; digit_at(at, end); at++)
		if (exponent < MAX_EXPONENT)
			exponent = exponent * 10 + (*at - '0');
	decimal->exponent += negative ? -exponent : exponent;
	decimal->has_exponent = true;
	return at;
}

/* Returns the length of the number, or 0 if there is none. */
static size_t
scan_decimal(const char *text, size_t length, Decimal *decimal)
{
	const char *end = text + length;
	const char *point;

	*decimal = (Decimal){0};
	decimal->digits = scan_sign(text, end, &decimal->negative);
	decimal->digits_end = point = skip_digits(decimal->digits, end);
	if (point < end && *point == '.')
	{
		decimal->digits_end = skip_digits(point + 1, end);
		decimal->exponent = point + 1 - decimal->digits_end;
	}
	if (point == decimal->digits && decimal->exponent == 0)
		return 0;
	return (size_t) (scan_exponent(decimal->digits_end, end, decimal) - text);
}

static const Unit *
find_unit(const char *name, size_t length)
{
	for (size_t i = 0; i < sizeof(units) / sizeof(units[0]); i++)
		if (strlen(units[i].name) == length && memcmp(units[i].name, name, length) == 0)
			return &units[i];
	return NULL;
}

static Amount
power_of_ten(int64_t exponent)
{
	Amount power = 1;

	while (exponent-- > 0)
		power *= 10;
	return power;
}

/*
 * Multiplies by the unit as on paper, from the last digit to the first, so that
 * the product is exact however many digits there are and is rounded only once.
 */
static AmountStatus
scale_decimal(const Decimal *decimal, const Unit *unit, Amount *amount)
{
	const char *at = decimal->digits_end;
	int64_t place = decimal->exponent + unit->power_of_ten + DECIMAL_PLACES;
	uint64_t carry = 0;
	bool is_zero = true;
	Amount total = 0;

	while (at > decimal->digits || carry > 0)
	{
		int digit;

		if (at > decimal->digits)
		{
			if (*--at == '.')
				continue;
			carry += (uint64_t) (*at - '0') << unit->power_of_two;
		}
		digit = (int) (carry % 10);
		carry /= 10;
		if (digit > 0)
		{
			if (decimal->negative)
				return AMOUNT_NEGATIVE;
			if (place >= MAX_DIGITS)
				return AMOUNT_TOO_LARGE;
			if (place >= 0)
				total += digit * power_of_ten(place);
			else if (place == -1 && digit >= 5)
				total++;
			is_zero = false;
		}
		place++;
	}
	if (total >= AMOUNT_LIMIT)
		return AMOUNT_TOO_LARGE;
	if (total == 0 && !is_zero)
		return AMOUNT_TOO_SMALL;
	*amount = total;
	return AMOUNT_OK;
}

size_t
amount_number_length(const char *text, size_t length)
{
	Decimal decimal;

	return scan_decimal(text, length, &decimal);
}

AmountStatus
amount_parse_parts(const char *number, size_t length, const char *unit, size_t unit_length, Amount *amount)
{
	const Unit *found = find_unit(unit, unit_length);
	Decimal decimal;

	if (length == 0 || scan_decimal(number, length, &decimal) != length)
		return AMOUNT_NOT_A_NUMBER;
	if (decimal.has_exponent && unit_length > 0)
		return AMOUNT_NOT_A_NUMBER;
	if (found == NULL)
		return AMOUNT_UNKNOWN_UNIT;
	return scale_decimal(&decimal, found, amount);
}

AmountStatus
amount_parse(const char *text, size_t length, Amount *amount)
{
	size_t number = amount_number_length(text, length);

	return amount_parse_parts(text, number, text + number, length - number, amount);
}
