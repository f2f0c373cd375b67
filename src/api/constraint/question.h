/*
 * question.h
 *	  What the questions about a constraint on a user's table share.
 */
#ifndef RESCHED_API_CONSTRAINT_QUESTION_H
#define RESCHED_API_CONSTRAINT_QUESTION_H

#include "fmgr.h"

#include "algo/fleet/demand.h"
#include "tables/read/key_timeline.h"

/* Where a function has these arguments, after (relation, key).  "time_zone" is always the last. */
typedef struct Positions
{
	int name;
	int ignore;
	int ignore_in;
} Positions;

typedef struct Question
{
	const Rule *rule;
	TimeType type;
	ReadView view;
	const Datum *key;
	int settings; /* the nesting level at which the time zone was set */
} Question;

/* The session is in the question's time zone from the one to the other.  An error undoes that by itself. */
extern Question *question_begin(FunctionCallInfo fcinfo, Positions positions);
extern void question_end(const Question *question);

/* The constraint of the relation in the first argument, which the caller may ask about. */
extern const Rule *rule_argument(FunctionCallInfo fcinfo, int name_position);

/* Text is read as the wanted type.  Another type of range would have to pass through a time zone, and is refused. */
extern Datum windows_argument(FunctionCallInfo fcinfo, int position, const char *name, Oid wanted);

/* One window.  It may be null if the constraint has none. */
extern Span range_argument(FunctionCallInfo fcinfo, int position, const char *name, const Rule *rule);

/* A number, resources, or the text of either. */
extern Demand amount_argument(FunctionCallInfo fcinfo, int position, Dimensions *dimensions);

/* The microsecond by which a row with an open start or a closed end holds later than the times that it is written with.
 */
extern Span skew_of_bounds(const Rule *rule);

/* A window for a result, which is of the table's type of range or else text. */
extern Datum window_result(Span span, TimeType type, Oid result_type);

extern Oid argument_type(FunctionCallInfo fcinfo, int position);

/* Reads the fields of a ROW() as a key of these types. */
extern void read_key_fields(const Oid *types, int count, Datum row, Datum *key);

/* ignore.c */

/* Has the view leave out the rows whose primary keys are in the argument. */
extern void ignore_rows_argument(FunctionCallInfo fcinfo, Positions positions, const Rule *rule, ReadView *view);

#endif
