/*
 * amount.h
 *	  Exact decimal amounts, counted in millionths.
 */
#ifndef RESCHED_AMOUNT_H
#define RESCHED_AMOUNT_H

#include <stdbool.h>
#include <stddef.h>

/* The server's allocator aligns to eight bytes only. */
typedef __int128 Amount __attribute__((aligned(8)));

#define AMOUNT_ONE ((Amount) 1000000)

/* Stored amounts stay below 10^24, so that 10^8 of them add up without overflow. */
#define AMOUNT_LIMIT (AMOUNT_ONE * 1000000000000 * 1000000000000)

/* Room for the text of any Amount, with its sign, point and terminator. */
#define AMOUNT_TEXT_SIZE 48

typedef enum AmountStatus
{
	AMOUNT_OK,
	AMOUNT_NOT_A_NUMBER,
	AMOUNT_UNKNOWN_UNIT,
	AMOUNT_NEGATIVE,
	AMOUNT_TOO_LARGE,
	AMOUNT_TOO_SMALL /* positive, but would round to 0 */
} AmountStatus;

static inline Amount
amount_min(Amount a, Amount b)
{
	return a < b ? a : b;
}

static inline Amount
amount_max(Amount a, Amount b)
{
	return a > b ? a : b;
}

/* Writes a plain decimal with no trailing zeros, and returns its length. */
extern int amount_format(Amount amount, char text[AMOUNT_TEXT_SIZE]);

/* The same in a unit that divides it exactly, such as 64Gi or 16G. */
extern int amount_format_bytes(Amount amount, char text[AMOUNT_TEXT_SIZE]);

/*
 * Reads the whole text as a Kubernetes quantity such as 1.5, 500m, 1e3 or 16Gi,
 * or with the spellings GB and GiB.  Halves of a millionth round up.
 */
extern AmountStatus amount_parse(const char *text, size_t length, Amount *amount);

/* The same for a number and a unit that stand apart.  The unit may be empty. */
extern AmountStatus amount_parse_parts(const char *number, size_t length, const char *unit, size_t unit_length,
									   Amount *amount);

/* The length of the number, with its sign and exponent, that the text starts with; 0 if there is none. */
extern size_t amount_number_length(const char *text, size_t length);

#endif
