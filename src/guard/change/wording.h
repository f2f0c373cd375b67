/*
 * wording.h
 *	  The parts of sentences that the guard's messages share.
 */
#ifndef RESCHED_WORDING_H
#define RESCHED_WORDING_H

#include "tables/read/rule.h"

/* The start and end that a row of the rule would have for it, given the table's bounds. */
extern Span span_as_written(const Rule *rule, Span span);

/* The start of a sentence, such as "From 9 to 10, " or "For (room_id)=(7), from 9 to 10, ". */
extern char *word_place(const Rule *rule, const Datum *key, Span span);

/* A plain number is called by the name of its column. */
extern const char *word_dimension(const Rule *rule, const Dimensions *dimensions, int dimension);

extern const char *word_amount(const Dimensions *dimensions, int dimension, Amount amount);

#endif
