/*
 * book.h
 *	  book() and its kin: from the arguments, by way of assignment, to the rows.
 */
#ifndef RESCHED_BOOK_H
#define RESCHED_BOOK_H

#include "api/booking/displace.h"
#include "api/common/args.h"
#include "api/common/srf.h"
#include "placement/earliest.h"
#include "tables/builtin/stored_request.h"

/* One call of book(), try_book(), book_together(), book_series() or why_not(). */
typedef struct BookCall
{
	BookOptions options;
	Span given; /* the window as it was passed */
	Span span;	/* the one to book or, with a duration, to search in */
	Request request;
	Datum owner;

	/* What all its rows share.  book_call_prepare() sets these. */
	Datum stored_request;
	NullableDatum group_id;
	int first_member;
	List *user_columns; /* the names in "columns" */
	bool finds_earlier; /* does it return the rows of an earlier call with its request key, rather than book? */
} BookCall;

/* call.c */

/* Refuses whatever is wrong with the arguments themselves.  The first is the window, whatever it is called. */
extern BookCall book_call_read(FunctionCallInfo fcinfo);

/* insert.c */

/* Refuses "columns" that are not the user's own. */
extern void book_call_prepare(BookCall *call, bool as_group);

/* Returns the new rows, as BOOKING_RESULT.  "ids" is NULL for the column's default. */
extern QueryResult insert_bookings(const BookCall *call, const Assignments *assignments, const int64 *ids);

/*
 * Finds the rows of an earlier call with the same owner and request key, waiting for one that is in flight.  Refuses a
 * key that was used for another request.
 */
extern bool find_earlier_rows(const BookCall *call, QueryResult *rows);

/* book_loop.c */

/* Places the request and writes its rows, or refuses it. */
extern QueryResult book(const BookCall *call);

/* book_room.c */

/* Makes room for the call, in its window or at one of the first starts of a search.  The displacement has its write. */
extern RoomOutcome make_room_for_call(const BookCall *call, const StartSearch *search, Displacement *displacement);

/* book_error.c: the candidates must have been read for the search's first window. */

/* What else the tries have shown. */
typedef struct Remarks
{
	bool gave_up;
	const char *veto; /* the message that stopped a move or a cut, or NULL */
} Remarks;

/* Does not return. */
extern void refuse_request(Candidates *candidates, const StartSearch *search, Remarks remarks);
extern const char *hint_for_request(Candidates *candidates, StartSearch search);

/* tried_rows.c: the rows of try_book(), which are those of book() with whether and why not. */

extern void rows_add_booked(const Rows *rows, const QueryResult *booked, int row);
extern void rows_add_refused(const Rows *rows, const BookCall *call, const char *reason);

/* Books, and adds the rows or else one that says why not. */
extern void rows_add_tried(const Rows *rows, const BookCall *call);

/* series_times.c */

#define MAX_OCCURRENCES 10000

/* Also ends the search for a day that never comes. */
#define MAX_SERIES_YEARS 100

typedef struct Occurrences
{
	Span *spans;
	int count;
} Occurrences;

/* In order, beginning with "first" itself.  Refuses whatever is wrong with the arguments. */
extern Occurrences occurrences_of(Span first, const char *rule_text, const char *zone_name);

/* When the zone's clocks show that time, as an occurrence takes it. */
extern Instant instant_in_zone(Instant local, const char *zone_name);

#endif
