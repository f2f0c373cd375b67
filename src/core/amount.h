/*
 * amount.h
 *	  Exact decimal amounts, counted in millionths.
 */
#ifndef RESCHED_CORE_AMOUNT_H
#define RESCHED_CORE_AMOUNT_H

/* The server's allocator aligns to eight bytes only. */
typedef __int128 Amount __attribute__((aligned(8)));

#define AMOUNT_ONE ((Amount) 1000000)

/* Stored amounts stay below 10^24, so that 10^8 of them add up without overflow. */
#define AMOUNT_LIMIT (AMOUNT_ONE * 1000000000000 * 1000000000000)

/* Room for the text of any Amount, with its sign, point and terminator. */
#define AMOUNT_TEXT_SIZE 48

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

/* The same in the largest binary unit that divides it exactly, such as 64Gi. */
extern int amount_format_bytes(Amount amount, char text[AMOUNT_TEXT_SIZE]);

#endif
