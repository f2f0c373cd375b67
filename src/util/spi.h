/*
 * spi.h
 *	  Running SQL with the caller's rights, and undoing work that fails.
 */
#ifndef RESCHED_SPI_H
#define RESCHED_SPI_H

#include "executor/spi.h"

#define MAX_QUERY_ARGUMENTS INDEX_MAX_KEYS

/* The text must name the schema of every object and operator. */
typedef struct Statement
{
	const char *sql;
	bool writes;			 /* or must see what was committed or written since the statement began */
	bool keep;				 /* the plan, for a Statement that is static */
	bool postpones_triggers; /* until postponed_triggers_fire() */

	SPIPlanPtr plan;
	Oid types[MAX_QUERY_ARGUMENTS];
} Statement;

typedef struct Argument
{
	Oid type;
	Datum value;
	bool isnull;
} Argument;

/* In CurrentMemoryContext. */
typedef struct QueryResult
{
	TupleDesc descriptor;
	HeapTuple *rows;
	int count;
} QueryResult;

#define QUERY_RUN(query, ...) query_run((query), (Argument[]){__VA_ARGS__}, lengthof(((Argument[]){__VA_ARGS__})))

extern QueryResult query_run(Statement *query, const Argument *arguments, int count);

/*
 * Between these, several statements are as one to the AFTER triggers of those that postpone them.  That is how a
 * foreign key's cascades run.  An error must abort the subtransaction.
 */
extern void postponed_triggers_begin(void);
extern void postponed_triggers_fire(void);

/* A utility command, whose effects the caller then sees. */
extern void command_run(const char *sql);

/* Columns count from 0. */
extern NullableDatum result_cell(const QueryResult *result, int row, int column);

static inline Argument
argument_of(Oid type, NullableDatum cell)
{
	return (Argument){type, cell.value, cell.isnull};
}

/* Of text, or of a type that is laid out like it. */
extern Argument array_argument(Datum *elements, int count, Oid type);

/* subxact.c */

/*
 * Returns NULL, or the error that undid the work.  With "keep" false the work
 * is undone even if it succeeds.  It allocates in CurrentMemoryContext.
 */
extern ErrorData *attempt(void (*work)(void *state), void *state, bool keep);

/* Rather than about the transaction or the server?  Only such an error may be passed over. */
extern bool error_is_about_data(const ErrorData *error);

#endif
