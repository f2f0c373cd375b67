/*
 * devices.c
 *	  The guard on resched.devices.
 *
 * A device is capacity, so its loss is checked like any lowering.  But an instance's first GPU can also leave less
 * room, since bookings must fit on single GPUs from then on.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "algo/gpu/unpinned.h"
#include "algo/timeline/failures.h"
#include "guard/booking/booking.h"
#include "guard/check/check.h"
#include "guard/triggers/triggers.h"
#include "util/pg_allocator.h"

/* Did the instance have a GPU before this transaction, which no other is removing? */
static bool
had_gpus(const Rule *rule, const Datum *instance)
{
	ReadView view = view_begin_in_flight();
	KeyTimeline *kt = key_timeline_create(rule, &view, NULL, instance);

	view.pins = PINS_OF_GPUS;
	key_timeline_read_timeless(kt);
	view_end(&view);
	for (int i = 0; i < kt->timeline.entry_count; i++)
		if (kt->timeline.entries[i].row_state == ROW_COMMITTED)
			return true;
	return false;
}

/* Such a GPU takes any gpu_mem, even if it has no share to supply. */
static bool
takes_any_memory(const RowVersion *device)
{
	return device_is_gpu(device) && !device_is_unhealthy(device) && !device_has_known_memory(device);
}

/* A device can fail whatever is booked on it.  But a healthy one that an import finds missing is as good as deleted. */
static bool
is_failure(const RowVersion *old, const RowVersion *new)
{
	return device_is_unhealthy(new) && (device_is_unhealthy(old) || device_is_lost(old) || !device_is_lost(new));
}

/* The bookings that are pinned to no GPU must fit on those that the instance now has. */
static void
add_unpinned_check(Change *change, const Rule *rule, const RowVersion *gpu)
{
	KeyCheck *check = key_check_create(change, rule, rule->devices, gpu, NULL);

	check->pins = PINS_OF_GPUS;
	growth_add_unpinned(check->versions.dimensions, &check->growth, (Span){check->from, INSTANT_MAX});
	change_add_check(change, check);
}

static Growth
growth_of_mending(const KeyCheck *check, const Timeline *timeline)
{
	return growth_of_recovery(timeline, &check->versions, check->growth.hull, true);
}

static Growth
growth_of_removal(const KeyCheck *check, const Timeline *timeline)
{
	return growth_of_recovery(timeline, &check->versions, check->growth.hull, false);
}

/* What is pinned to a failed device counts against the totals again once the device is mended or removed. */
static void
add_recovery_check(Change *change, const Rule *rule, const RowVersion *failed, bool is_mended)
{
	KeyCheck *check = key_check_create(change, rule, rule->devices, failed, NULL);

	check->pins = PINS_ALL;
	check->find_growth = is_mended ? growth_of_mending : growth_of_removal;
	check->growth = growth_everywhere(&pg_allocator, (Span){check->from, INSTANT_MAX});
	if (check->versions.entry_count > 0)
		change_add_check(change, check);
}

/* While the change waits, others may pass over the command's GPUs, but only on the instances that it checks again. */
static void
mark_instances(Change *change)
{
	foreach_ptr (const KeyCheck, check, change->checks)
		if (check->pins == PINS_OF_GPUS)
			change->marks.key_hashes =
				list_append_unique_int(change->marks.key_hashes, (int) key_hash(rule_key(check->rule), check->key));
}

/* A command's rows are all published before any check, so only its first new GPU on an instance needs one. */
static struct
{
	TransactionId xid; /* the rest is void unless this is still ours */
	CommandId command;
	const Datum *instance;
} last_gpu;

static bool
follows_new_gpu(const Rule *rule, CommandId command, const Datum *instance)
{
	return TransactionIdIsCurrentTransactionId(last_gpu.xid) && command == last_gpu.command &&
		   key_equal(rule_key(rule), last_gpu.instance, instance);
}

static void
note_new_gpu(const Rule *rule, CommandId command, const Datum *instance)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	last_gpu.instance = key_copy(rule_key(rule), instance);
	last_gpu.command = command;
	last_gpu.xid = GetCurrentTransactionId();
	MemoryContextSwitchTo(caller);
}

void
guard_device(Change *change, const Rule *rule)
{
	RowVersion old;
	RowVersion new;
	bool has_old = change_version(change, rule->devices, ROW_OWN_DELETE, &old);
	bool has_new = change_version(change, rule->devices, ROW_OWN_INSERT, &new);
	bool stays = has_old && has_new && key_equal(&rule->devices->key, old.values, new.values);
	bool is_gpu = has_new && device_is_gpu(&new);

	if (is_gpu && !has_old && follows_new_gpu(rule, change->command, new.values))
		return;
	if (has_old && has_new && is_failure(&old, &new))
		change->forced_rules = list_make1(unconstify(Rule *, rule));
	else
		change_add_rule(change, rule, rule->devices);
	if (has_old && change->forced_rules == NIL && device_is_unhealthy(&old))
		add_recovery_check(change, rule, &old, stays);
	if (is_gpu && !stays && !had_gpus(rule, new.values))
		add_unpinned_check(change, rule, &new);
	if (has_old && change->forced_rules == NIL && takes_any_memory(&old) &&
		!(stays && is_gpu && !device_is_unhealthy(&new)))
		add_unpinned_check(change, rule, &old);
	mark_instances(change);
	check_change(change);
	if (is_gpu && (!stays || (device_has_known_memory(&new) && !device_has_known_memory(&old))))
		pin_upcoming_bookings(new.values[0]);
	if (is_gpu && !has_old)
		note_new_gpu(rule, change->command, new.values);
}
