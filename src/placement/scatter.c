/*
 * scatter.c
 *	  Placing parts that may lie on several instances, if there is any way.
 *
 * Each first goes where the strategy would put it, the largest first.  If that fails, a depth-first search gives each
 * part an instance, and asks pack() whether that instance's parts still fit.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/memutils.h"

#include "placement/ranking.h"

/* Reckoning so many bounds costs about one step. */
#define BOUNDS_PER_STEP 32

/* Parts that are equal. */
typedef struct Run
{
	const FitCheck *part;
	int left; /* to be placed */
} Run;

typedef struct Host
{
	const Candidate *candidate;
	const Headroom *room;
	Headroom left; /* less the amounts of its parts, but not their devices */
	uint64 kind;
	int *copies; /* by run: how many more it could take if there were no other runs */
	List *parts; /* their positions */
} Host;

typedef struct Scattering
{
	const Candidates *candidates;
	const int *order;
	int *run_at; /* by depth */
	Run *runs;
	int run_count;
	Host *hosts;
	int host_count;
} Scattering;

static bool
place_in_turn(const Candidates *candidates, const int *order, Assumption assume, Assignment *assigned)
{
	Ranking *ranking = ranking_begin(candidates, assume);

	for (int i = 0; i < candidates->part_count; i++)
	{
		if (i == 0 || !parts_are_equal(&candidates->parts[order[i]], &candidates->parts[order[i - 1]]))
			ranking_ask_for(ranking, candidates_for_part(candidates, order[i]));
		if (!ranking_place(ranking, &assigned[order[i]]))
			return false;
	}
	return true;
}

static void
find_runs(Scattering *search)
{
	const Candidates *candidates = search->candidates;

	search->runs = palloc(candidates->part_count * sizeof(Run));
	search->run_at = palloc(candidates->part_count * sizeof(int));
	for (int depth = 0; depth < candidates->part_count; depth++)
	{
		const FitCheck *part = &candidates->parts[search->order[depth]];

		if (depth == 0 || !parts_are_equal(part, search->runs[search->run_count - 1].part))
			search->runs[search->run_count++] = (Run){part, 0};
		search->run_at[depth] = search->run_count - 1;
		search->runs[search->run_count - 1].left++;
	}
}

static void
add_host(Scattering *search, const Candidate *candidate, Assumption assume)
{
	const Headroom *room = candidate_headroom(candidate, assume);
	int *copies = palloc(search->run_count * sizeof(int));
	bool takes_any = false;

	for (const Run *run = search->runs; run < search->runs + search->run_count; run++)
	{
		copies[run - search->runs] = count_copies(run->part, candidate->kt, candidate->span, room, run->left);
		takes_any |= copies[run - search->runs] > 0;
	}
	if (takes_any)
		search->hosts[search->host_count++] = (Host){
			candidate, room, headroom_copy(room), instance_kind(search->runs->part, candidate->kt, room), copies, NIL};
}

/* No more of the run than this can be added. */
static int
room_for_run(const Scattering *search, const Host *host, int run)
{
	if (search->candidates->request->apart)
		return host->parts == NIL && host->copies[run] > 0;
	if (host->parts == NIL || host->copies[run] == 0)
		return host->copies[run];
	return fit_bound(search->runs[run].part, host->candidate->kt, &host->left, host->copies[run]);
}

/* The rest of the present run goes on hosts from "first" on, since their order makes no difference. */
static bool
rest_might_fit(const Scattering *search, int present, int first)
{
	for (int run = present; run < search->run_count; run++)
	{
		int64 room = 0;

		for (int i = run == present ? first : 0; i < search->host_count && room < search->runs[run].left; i++)
			room += room_for_run(search, &search->hosts[i], run);
		if (room < search->runs[run].left)
			return false;
	}
	return true;
}

static bool
pack_host(const Scattering *search, const Host *host, Assignment *assigned)
{
	Parts parts = {palloc(list_length(host->parts) * sizeof(FitCheck *)), list_length(host->parts)};

	for (int i = 0; i < parts.count; i++)
		parts.items[i] = &search->candidates->parts[list_nth_int(host->parts, i)];
	return pack(parts, host->candidate->kt, host->candidate->span, host->room, assigned);
}

static bool
host_has_room(const Scattering *search, const Host *host)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "resched host", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	bool fits = pack_host(search, host, palloc(list_length(host->parts) * sizeof(Assignment)));

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return fits;
}

/* Adds the part at this depth to the host, or with a sign of -1 takes it back. */
static void
shift_part(Scattering *search, Host *host, int depth, int sign)
{
	int run = search->run_at[depth];
	const Demand *demand = &search->runs[run].part->demand;

	host->parts = sign > 0 ? lappend_int(host->parts, search->order[depth]) : list_delete_last(host->parts);
	host->kind += sign * hash_bytes_uint32_extended(run, 0);
	host->copies[run] -= sign;
	search->runs[run].left -= sign;
	for (int i = 0; i < demand->count; i++)
		host->left.extremes[demand->holdings[i].dimension].free -= sign * demand->holdings[i].amount;
}

static bool
has_earlier_twin(const Host *first, const Host *host)
{
	for (const Host *earlier = host; earlier > first; earlier--)
		if (earlier[-1].kind == host->kind)
			return true;
	return false;
}

static bool
place_from(Scattering *search, int depth, int first)
{
	Effort *effort = search->candidates->fit.effort;
	int run;

	if (depth == search->candidates->part_count)
		return true;
	run = search->run_at[depth];
	first = depth > 0 && run == search->run_at[depth - 1] ? first : 0;
	if (!effort_spend(effort, (search->run_count - run) * search->host_count / BOUNDS_PER_STEP) ||
		!rest_might_fit(search, run, first))
		return false;
	for (Host *host = search->hosts + first; host < search->hosts + search->host_count; host++)
	{
		if (room_for_run(search, host, run) == 0 || has_earlier_twin(search->hosts + first, host))
			continue;
		if (!effort_spend(effort, list_length(host->parts) + 1))
			return false;
		shift_part(search, host, depth, 1);
		if (host_has_room(search, host) && place_from(search, depth + 1, (int) (host - search->hosts)))
			return true;
		shift_part(search, host, depth, -1);
	}
	return false;
}

static bool
collect_assignments(const Scattering *search, Assignment *assigned)
{
	for (const Host *host = search->hosts; host < search->hosts + search->host_count; host++)
	{
		Assignment *own = palloc(list_length(host->parts) * sizeof(Assignment));

		if (!pack_host(search, host, own))
			return false;
		for (int i = 0; i < list_length(host->parts); i++)
		{
			own[i].candidate = host->candidate;
			assigned[list_nth_int(host->parts, i)] = own[i];
		}
	}
	return true;
}

bool
scatter(const Candidates *candidates, Assumption assume, Assignment *assigned)
{
	Scattering search = {.candidates = candidates, .order = parts_by_size(candidates_parts(candidates))};

	if (place_in_turn(candidates, search.order, assume, assigned))
		return true;
	find_runs(&search);
	search.hosts = palloc(candidates->count * sizeof(Host));
	for (int i = 0; i < candidates->count; i++)
		if (candidate_is_current(candidates, &candidates->items[i]))
			add_host(&search, &candidates->items[i], assume);
	return place_from(&search, 0, 0) && collect_assignments(&search, assigned);
}
