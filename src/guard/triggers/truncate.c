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
#include "guard/check/check.h"
#include "util/trigger.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_guard_truncate);

static void
check_timeline(const TriggerData *trigger, const TableDesc *desc, const KeyTimeline *kt, Span span)
{
	DimensionClass lowered = desc == kt->rule->devices ? CLASS_PIN : CLASS_AMOUNT;
	Excesses excesses = excesses_present(&kt->timeline, span);

	for (int i = 0; i < excesses.count; i++)
	{
		const Excess *excess = &excesses.items[i];

		if (dimension_class(kt->timeline.dimensions, excess->dimension) == lowered)
			refuse_change(&(Change){.table = trigger->tg_relation},
						  &(KeyCheck){.rule = kt->rule, .desc = desc, .key = kt->key},
						  kt,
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
	const TableDesc *desc =
		RelationGetRelid(trigger->tg_relation) == rule->bounds->relid ? rule->bounds : rule->devices;
	ReadView view;
	KeyTimelines timelines;
	Span future;

	if (RelationGetRelid(trigger->tg_relation) != desc->relid || !TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event))
		refuse_misplaced_trigger(trigger);
	note_altered_table(desc->relid);
	view = view_begin_in_flight();
	view.pins = desc == rule->devices ? PINS_ALL : PINS_NONE;
	future = (Span){view.clock, INSTANT_MAX};
	timelines = key_timelines_create(rule, &view, NULL, 0);
	key_timelines_read_all(&timelines, future, 0, 1);
	view_end(&view);
	foreach_ptr (KeyTimeline, member, timelines.list)
		check_timeline(trigger, desc, member, future);
	return PointerGetDatum(NULL);
}
