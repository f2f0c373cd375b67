/*
 * test_tight_fit.c
 *	  The default strategy for instances, and what it learns from bookings.
 */
#include "check.h"
#include "algo/fleet/instance_score.h"

#define CASES 5000
#define GIB ((Amount) 1 << 30)
#define WINDOW ((Span){10, 20})

typedef struct Shape
{
	Amount gpu;
	Amount cpu;
	Amount ram;
} Shape;

static Shape
shape(int64_t gpus, int64_t cpus, int64_t gibibytes)
{
	return (Shape){gpus * AMOUNT_ONE, cpus * AMOUNT_ONE, gibibytes * GIB * AMOUNT_ONE};
}

static bool
has_room(Shape machine, Shape job, int jobs)
{
	return job.gpu * jobs <= machine.gpu && job.cpu * jobs <= machine.cpu && job.ram * jobs <= machine.ram;
}

/* Of one more job, on a machine that has so many already. */
static Score
score_of(const BookingMix *mix, Shape machine, Shape job, int jobs)
{
	Holding holdings[] = {{job.gpu, DIMENSION_GPU}, {job.cpu, DIMENSION_CPU}, {job.ram, DIMENSION_RAM}};
	Amount largest[DEVICE_TOTALS] = {[DIMENSION_GPU] = machine.gpu};
	Extremes extremes[DEVICE_TOTALS] = {
		[DIMENSION_GPU] = {.capacity = machine.gpu, .free = machine.gpu - jobs * job.gpu},
		[DIMENSION_CPU] = {.capacity = machine.cpu, .free = machine.cpu - jobs * job.cpu},
		[DIMENSION_RAM] = {.capacity = machine.ram, .free = machine.ram - jobs * job.ram}};
	ScoreContext context = {.demand = &(Demand){.holdings = holdings, .count = 3},
							.largest = largest,
							.tight_fit = {.cpus_per_gpu = -1, .bytes_per_gpu = -1, .mix = *mix}};
	ScoreInput input = {.room = &(Headroom){.extremes = extremes, .count = DEVICE_TOTALS}, .gpus = &(Gpus){0}};

	return instance_strategies[0].score(&context, &input);
}

/* Does a machine that has begun to fill always beat an idle one? */
static bool
fills_one_first(const BookingMix *mix, Shape machine, Shape job)
{
	for (int jobs = 1; has_room(machine, job, jobs + 1); jobs++)
		if (!score_is_better(score_of(mix, machine, job, jobs), score_of(mix, machine, job, 0)))
			return false;
	return true;
}

/* Often 0, for a dimension that is left out. */
static int64_t
random_up_to(int64_t most)
{
	return random_below(4) == 0 ? 0 : random_between(0, most);
}

static Shape
random_machine(void)
{
	return shape(random_between(2, 16), random_up_to(256), random_up_to(2048));
}

static BookingMix
mix_like(Shape job)
{
	return (BookingMix){
		.gpu = MIX_LEAST_GPUS * job.gpu, .cpu = MIX_LEAST_GPUS * job.cpu, .ram = MIX_LEAST_GPUS * job.ram};
}

static void
equal_jobs_fill_one_machine_first(void)
{
	for (int i = 0; i < CASES; i++)
	{
		Shape machine = random_machine();
		Shape job = shape(random_between(1, 3), random_up_to(40), random_up_to(300));
		BookingMix learnt = mix_like(job);

		if (!CHECK(fills_one_first(&(BookingMix){0}, machine, job)) || !CHECK(fills_one_first(&learnt, machine, job)))
			break;
	}
}

static void
so_do_jobs_within_their_part_whatever_is_usual(void)
{
	for (int i = 0; i < CASES; i++)
	{
		Shape machine = random_machine();
		int64_t gpus = (int64_t) (machine.gpu / AMOUNT_ONE);
		Shape job = {AMOUNT_ONE, machine.cpu / gpus * random_up_to(4) / 4, machine.ram / gpus * random_up_to(4) / 4};
		BookingMix usual = mix_like(shape(1, random_up_to(40), random_up_to(300)));

		if (!CHECK(fills_one_first(&usual, machine, job)))
			break;
	}
}

static void
costs_are_in_thousandths_of_a_gpu(void)
{
	BookingMix none = {0};
	BookingMix usual = mix_like(shape(1, 16, 0));

	CHECK_INT((int) score_of(&none, shape(8, 64, 0), shape(1, 4, 0), 0).first, 0);
	CHECK_INT((int) score_of(&none, shape(8, 64, 0), shape(1, 12, 0), 0).first, 500);
	CHECK_INT((int) score_of(&usual, shape(8, 64, 0), shape(1, 4, 0), 0).first, -750);
	CHECK_INT((int) score_of(&usual, shape(8, 128, 0), shape(1, 4, 0), 0).first, 0);
}

static Entry *
add_booking(Timeline *timeline, Span span, Shape job)
{
	Entry *entry = timeline_add(timeline, ROLE_LOAD, ROW_COMMITTED, span);

	timeline_hold(timeline, DIMENSION_GPU, job.gpu);
	timeline_hold(timeline, DIMENSION_CPU, job.cpu);
	return entry;
}

static Timeline
empty_timeline(void)
{
	return timeline_empty(&test_allocator, dimensions_create(&test_allocator), BOUNDED_BY_SUPPLY);
}

static void
the_mix_is_of_live_gpu_bookings_in_the_window(void)
{
	Timeline timeline = empty_timeline();
	BookingMix mix = {0};

	add_booking(&timeline, WINDOW, shape(63, 100, 0));
	add_booking(&timeline, WINDOW, shape(0, 7, 0));
	add_booking(&timeline, (Span){WINDOW.end, INSTANT_MAX}, shape(1, 7, 0));
	add_booking(&timeline, WINDOW, shape(1, 7, 0))->is_block = true;
	add_booking(&timeline, WINDOW, shape(1, 7, 0))->row_state = ROW_OWN_DELETE;
	add_booking(&timeline, WINDOW, shape(1, 7, 0))->role = ROLE_SUPPLY;
	mix_add_bookings(&mix, &timeline, &(Gpus){0}, WINDOW);
	CHECK(mix.cpu == 100 * AMOUNT_ONE && !mix_is_telling(&mix));

	timeline = empty_timeline();
	add_booking(&timeline, WINDOW, shape(1, 28, 0));
	mix_add_bookings(&mix, &timeline, &(Gpus){0}, WINDOW);
	CHECK(mix.cpu == 2 * mix.gpu && mix_is_telling(&mix));
}

static void
a_model_is_wanted_by_the_cards_that_are_held(void)
{
	const char *models[] = {"a", "a", "a", "b", NULL};
	Timeline timeline = empty_timeline();
	Gpu items[sizeof(models) / sizeof(*models)];
	Gpus gpus = {.items = items, .count = sizeof(items) / sizeof(*items)};
	BookingMix mix = {0};

	for (int i = 0; i < gpus.count; i++)
		items[i] =
			(Gpu){.model = models[i], .healthy = i != 2, .share = AMOUNT_ONE, .share_dimension = DIMENSION_UNITS + i};
	add_booking(&timeline, WINDOW, shape(1, 0, 0))->names_models = true;
	timeline_hold(&timeline, items[0].share_dimension, AMOUNT_ONE / 2);
	timeline_hold(&timeline, items[4].share_dimension, AMOUNT_ONE / 2);
	add_booking(&timeline, WINDOW, shape(1, 0, 0));
	timeline_hold(&timeline, items[3].share_dimension, AMOUNT_ONE);
	mix_add_bookings(&mix, &timeline, &gpus, WINDOW);
	mix_add_gpus(&mix, &gpus);
	CHECK(mix_wanted_part(&mix, "a") == 0.25);
	CHECK(mix_wanted_part(&mix, "b") == 0);
	CHECK(mix_wanted_part(&mix, NULL) == 0);
}

int
main(void)
{
	RUN(equal_jobs_fill_one_machine_first);
	RUN(so_do_jobs_within_their_part_whatever_is_usual);
	RUN(costs_are_in_thousandths_of_a_gpu);
	RUN(the_mix_is_of_live_gpu_bookings_in_the_window);
	RUN(a_model_is_wanted_by_the_cards_that_are_held);
	return check_done();
}
