//! Runs the tasks one at a time, each on a stack of its own, in the order of simulated time.

use std::cell::{Cell, RefCell};
use std::ptr::NonNull;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, Yielder};

use crate::world;

const STACK_BYTES: usize = 512 * 1024;

type Body = Box<dyn FnOnce()>;

thread_local! {
    static RUNNING: Cell<Option<NonNull<Yielder<(), ()>>>> = const { Cell::new(None) };
    static UNSTARTED: RefCell<Vec<Body>> = const { RefCell::new(Vec::new()) };
    /// Mapping a stack costs more than many a task does.
    static STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

/// Starts a task, as a thread of `process` or as one that will start its own.
pub fn spawn(process: Option<usize>, body: impl FnOnce() + 'static) {
    world::with(|world| world.add_task(process));
    UNSTARTED.with_borrow_mut(|bodies| bodies.push(Box::new(body)));
}

/// Runs `first` and all that it spawns, until they have ended or the world has.
pub fn run(first: fn()) {
    spawn(None, first);
    let mut tasks = Vec::new();
    loop {
        tasks.extend(UNSTARTED.take().into_iter().map(|body| Some(start(body))));
        let Some(next) = world::with(|world| world.next_task()) else {
            return;
        };
        let ended = tasks[next].take_if(|task| task.resume(()).as_return().is_some());
        RUNNING.set(None);
        if let Some(task) = ended {
            STACKS.with_borrow_mut(|stacks| stacks.push(task.into_stack()));
            world::with(|world| world.tasks[next].wakes_at = None);
        }
    }
}

fn start(body: Body) -> Coroutine<(), (), ()> {
    let stack = STACKS.with_borrow_mut(Vec::pop);
    let stack = stack.unwrap_or_else(|| DefaultStack::new(STACK_BYTES).unwrap());
    Coroutine::with_stack(stack, |yielder, ()| {
        RUNNING.set(Some(yielder.into()));
        body();
    })
}

/// Lets other tasks run until this one is due. Outside a task it does nothing.
#[allow(unsafe_code)]
pub fn give_way() {
    if let Some(yielder) = RUNNING.take() {
        // SAFETY: only the running task sets the pointer, to the yielder that lives as long as it does.
        unsafe { yielder.as_ref() }.suspend(());
        RUNNING.set(Some(yielder));
    }
}
