/*
 * hint.c
 *	  Finding a later window for a row that was refused.
 */
#include "postgres.h"

#include "guard/hint.h"
#include "ledger/booking.h"
#include "ledger/opening.h"
#include "ledger/rights.h"

/* The search gives up after this many rows, so that refusing stays cheap. */
#define HINT_ROW_LIMIT 2000

static bool
opening_for_booking(const Change *change, Reading *reading, Quest *quest, Span *found)
{
	const Builtin *builtin = builtin_rules();
	Booking booking = booking_from_slot(builtin, change->new_row);
	Wish wish = {
		.demand = booking.demand, .exclusive = booking.exclusive, .models = booking.models, .owner = booking.owner};
	Inquiry inquiry = inquiry_begin(reading, &wish);

	if (!may_see_figures(&builtin->instances, reading, &booking.instance))
	{
		quest->rows_left = -1;
		return false;
	}

	/* A demand that we would not spread over cards came with its own pins. */
	if (inquiry.ask.card_status != CARDS_OK)
		inquiry.ask.cards = (CardRequest){0};
	inquiry.ask.card_status = CARDS_OK;
	return inquiry_opening(&inquiry, booking.instance, quest, found);
}

static bool
opening_for_row(const Subject *subject, Reading *reading, Quest *quest, Span *found)
{
	const Entry *entry = subject_new_entry(subject);
	Ask ask = {.holdings = palloc(entry->count * sizeof(Holding))};

	for (int i = 0; i < entry->count; i++)
		if (entry_holdings(&subject->versions, entry)[i].amount > 0)
			ask.holdings[ask.count++] = entry_holdings(&subject->versions, entry)[i];
	return account_opening(
		account_create(subject->rule, reading, subject->versions.dimensions, subject->key), &ask, quest, found);
}

const char *
hint_of_opening(const Change *change, const Subject *subject, Reading *reading, bool on_pin)
{
	bool is_booking = subject->rule->kind != RULE_TABLE;
	const char *search = is_booking ? "Ask for less, or find another window with resched.earliest()."
									: "Ask for less, or find another window with resched.first_opening().";
	Span span = subject_new_entry(subject)->span;
	Quest quest = {.within = {span.start, INSTANT_MAX}, .outlook = OUTLOOK_SETTLED, .rows_left = HINT_ROW_LIMIT};
	Span found;

	if (span.start == INSTANT_MIN)
		return "Ask for less, or make room.";
	if (span.end == INSTANT_MAX || __builtin_sub_overflow(span.end, span.start, &quest.duration.microseconds))
		quest.duration.microseconds = PG_INT64_MAX;
	reading->ignored_relid = change->marks.relid;
	reading->ignored_tid = *change->marks.added;
	if (!(is_booking ? opening_for_booking(change, reading, &quest, &found)
					 : opening_for_row(subject, reading, &quest, &found)))
		return quest.rows_left < 0 ? search : "No later window fits either. Ask for less.";
	if (found.start == span.start)
		return on_pin ? "Pin other devices, or leave \"pins\" out to have cards chosen." : search;
	return psprintf("The earliest window that fits starts at %s.",
					instant_to_cstring(found.start, rule_time_type(subject->rule)));
}
