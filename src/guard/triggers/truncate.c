/*
 * truncate.c
 *	  TRUNCATE of capacities or devices, which is a lowering for every instance.
 *
 * It needs no protocol.  Every writer of bookings locks both tables, so the
 * TRUNCATE has waited for those in flight, and holds back those to come.
 */
#include "postgres.h"

#include "utils/rel.h"

#include "algo/timeline/excess.h"
#include "guard/change/xact_state.h"
#include "guard/check/refusal.h"
#include "guard/triggers/builtin_triggers.h"
#include "tables/builtin/builtin_rules.h"
#include "util/palloc_allocator.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_guard_truncate);

static void
check_account(const TriggerData *trigger, const Source *source, const Account *account, Span span)
{
	DimensionClass lowered = source == account->rule->devices ? CLASS_PIN : CLASS_AMOUNT;
	Excesses excesses = excesses_present(&account->timeline, span);

	for (int i = 0; i < excesses.count; i++)
	{
		const Excess *excess = &excesses.items[i];

		if (dimension_class(account->timeline.dimensions, excess->dimension) == lowered)
			refuse_change(&(Change){.table = trigger->tg_relation},
						  &(Subject){.rule = account->rule, .source = source, .key = account->key},
						  &account->timeline,
						  &(Finding){.verdict = VERDICT_FULL,
									 .span = excess->span,
									 .dimension = excess->dimension,
									 .capacity = excess->capacity,
									 .used = excess->used});
	}
}

/* AFTER TRUNCATE, so that the bookings may go in the same statement. */
Datum
resched_guard_truncate(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = trigger_fired(fcinfo, TRIGGER_EVENT_AFTER);
	const Rule *rule = &builtin_rules()->instances;
	const Source *source = RelationGetRelid(trigger->tg_relation) == rule->bounds->relid ? rule->bounds : rule->devices;
	Reading reading;
	Accounts accounts;
	Span future;
	ListCell *cell;

	if (RelationGetRelid(trigger->tg_relation) != source->relid || !TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event))
		refuse_misplaced_trigger(trigger);
	note_altered_table(source->relid);
	reading = reading_begin_in_flight();
	reading.pins = source == rule->devices ? PINS_ALL : PINS_NONE;
	future = (Span){reading.clock, INSTANT_MAX};
	accounts = accounts_create(rule, &reading, dimensions_create(&server_env), 0);
	accounts_read_all(&accounts, future, 0, 1);
	reading_end(&reading);
	foreach (cell, accounts.list)
		check_account(trigger, source, lfirst(cell), future);
	return PointerGetDatum(NULL);
}
