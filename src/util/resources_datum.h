/*
 * resources_datum.h
 *	  Amounts and resources as the server holds them.
 */
#ifndef RESCHED_RESOURCES_DATUM_H
#define RESCHED_RESOURCES_DATUM_H

#include "algo/value/resources.h"

/* Detoasts if it must, and otherwise points into the datum.  Refuses an unknown version. */
extern Resources resources_from_datum(Datum datum);

/* Refuses more than RESOURCES_MAX_DIMENSIONS, and a name or an amount that cannot be stored. */
extern Datum resources_to_datum(Resources resources);

/* Refuses more than RESOURCES_MAX_DIMENSIONS, before they are built. */
extern void resources_check_count(int64 dimensions);

/* The canonical text. */
extern char *resources_to_cstring(Resources resources);

/* Refuses NaN, a negative or too large number, and a positive one that rounds to 0. */
extern Amount amount_from_numeric(Datum numeric);

/* The same, returning false in place of an error. */
extern bool amount_try_numeric(Datum numeric, Amount *amount);

/* What to do about an amount that was refused, as a sentence. */
extern const char *amount_status_hint(AmountStatus status);

/* With no trailing zeros. */
extern Datum amount_to_numeric(Amount amount);

/* Refuses a demand or capacity whose bytes are so few that the unit was forgotten. */
extern void resources_check_units(Resources resources);

#endif
