#nullable enable

namespace Cellmesh.State
{
    using System;
    using System.IO;
    using System.Threading.Tasks;
    using Cellmesh.Net;
    using Cellmesh.Wire;

    /// <summary>
    /// Routes each message from the server to the world, the calls or the clock, and queues the game's callbacks. It has no
    /// socket or thread of its own and is told the time, so tests can drive it step by step.
    /// </summary>
    internal sealed class Session
    {
        public readonly ResumableConnection Connection;
        public readonly ServerClock Clock = new ServerClock();
        private readonly TaskCompletionSource<bool> loggedIn = new TaskCompletionSource<bool>();
        private readonly EventDeduplicator deduplicator = new EventDeduplicator();
        private readonly Calls calls;
        private readonly World world;
        private readonly Callbacks callbacks;
        private readonly Listeners listeners;
        private bool isOver;
        private bool isDisposed;

        public Session(Login login, Func<byte[], IConnection> dial, World world, Callbacks callbacks, Listeners listeners)
        {
            this.world = world;
            this.callbacks = callbacks;
            this.listeners = listeners;
            calls = new Calls(login.CallsPerSecond);
            Connection = new ResumableConnection(login, dial, Interrupt);
        }

        public Task LoggedIn => loggedIn.Task;
        public bool IsWelcomed { get; private set; }
        public string? GuestToken { get; private set; }

        public void Poll(long nowMicros)
        {
            if (isOver) return;

            Connection.Collect();
            while (HandleNext(nowMicros)) callbacks.Run();
            world.Advance(nowMicros);

            Connection.Maintain(nowMicros);
            foreach (var waiter in calls.TakeOverdue(nowMicros))
            {
                Post(waiter.Fail, new RefusalException("timeout", "The call was not answered in time.", CallOutcome.Unknown));
            }
            if (Connection.End is ClosedException cause) End(cause, nowMicros);
            callbacks.Run();
        }

        /// <summary>Returns the call's number.</summary>
        public ulong Call(string name, Value args, UnknownNames unknownNames, Waiter? waiter, long nowMicros)
        {
            if (Connection.ClosedToCalls is ClosedException cause) throw cause.ForCall(CallOutcome.NotRun);
            if (world.Account is null && world.Player is null)
            {
                throw new InvalidOperationException("Wait for Connect before making a call.");
            }
            if (world.FindCall(name) is not { } call)
            {
                if (world.Player is null) throw NotInControl(CallOutcome.NotRun);
                throw RefusalException.NotSent("unknown_call", $"The player has no exposed call {name}.");
            }

            var checkedArgs = ArgumentNames.Check(call.Args, args, unknownNames);
            var outgoing = calls.Begin(call.Part, Connection.Turn, world.DrawnTickFor(call.Part), name, checkedArgs, waiter, nowMicros);
            Connection.Send(outgoing.Message);
            return outgoing.Number;
        }

        /// <summary>Fails the tasks here and now, because the game may never poll a disposed client again.</summary>
        public void Dispose(long nowMicros)
        {
            isDisposed = true;
            Connection.StopUnlessLoggingOut();
            FailTasks(Connection.End ?? ClosedException.ByClient(), nowMicros);
        }

        private static RefusalException NotInControl(CallOutcome outcome) =>
            new RefusalException("not_in_control", "The game has handed the client to another entity.", outcome);

        private bool HandleNext(long nowMicros)
        {
            try
            {
                if (!Connection.TryNext(nowMicros, out var message, out var arrivalMicros)) return false;

                switch (message)
                {
                    case Welcome welcome: OnWelcome(welcome, arrivalMicros, nowMicros); break;
                    case Control control: OnControl(control, nowMicros); break;
                    case Frame { HasKnownPart: true } frame: OnFrame(frame, arrivalMicros, nowMicros); break;
                    case Pong pong: Clock.TakePong(pong.ServerMicros, (long)pong.Nonce, arrivalMicros); break;
                    case Queued queued: Post(listeners.Queued, (int)queued.Position); break;
                    case Notice notice: Post(listeners.Notice, notice.Text); break;
                }
                return true;
            }
            catch (InvalidDataException error)
            {
                // The message was only partly applied, so the game is told nothing of it.
                callbacks.Discard();
                Connection.Stop(ClosedException.BadMessage(error));
                return false;
            }
        }

        private void OnWelcome(Welcome welcome, long arrivalMicros, long nowMicros)
        {
            Clock.TakeWelcome(welcome.ServerMicros, arrivalMicros);

            // A callback may make new calls, and those must follow the old ones. So the old ones are sent first.
            foreach (var call in calls.Connect(welcome.CallsPerSecond, nowMicros)) Connection.Send(call);

            if (IsWelcomed) callbacks.Add(listeners.Resumed);
            else if (welcome.GuestToken.Length > 0) GuestToken = welcome.GuestToken;
            IsWelcomed = true;

            world.CanSkipTicks = (welcome.Capabilities & Capability.SkipTicks) != 0;
            world.Welcome(welcome.Entity);
            Acknowledge();
        }

        private void OnControl(Control control, long nowMicros)
        {
            deduplicator.HandOver();
            RefuseAtHandover(calls.Abandon(Part.Avatar, nowMicros));
            RefuseAtHandover(calls.Abandon(Part.Cell, nowMicros));
            world.HandOver(control.Entity);
            Acknowledge();
        }

        private void RefuseAtHandover(PartCalls abandoned)
        {
            foreach (var (number, waiter) in abandoned.Waiters) Post(waiter.Fail, NotInControl(abandoned.OutcomeOf(number)));

            // A call that asked for no reply has no task to fail, so its loss is reported as an event.
            foreach (var call in abandoned.Unconfirmed)
            {
                if (call.Waiter is not null) continue;

                var reason = $"The game handed the client to another entity before it confirmed {call.Name}.";
                Post(listeners.Refused, new RefusalException("not_in_control", reason, abandoned.OutcomeOf(call.Number)));
            }
        }

        private void OnFrame(Frame frame, long arrivalMicros, long nowMicros)
        {
            world.Apply(frame, arrivalMicros);
            if (!LoggedIn.IsCompleted && world.Account is not null) callbacks.Add(() => loggedIn.TrySetResult(true));
            calls.Confirm(frame.Part, frame.LastCall, nowMicros);

            foreach (var body in deduplicator.TakeNew(frame))
            {
                if (body is ServerCall call) Post(listeners.Called, call);
                else if (body is Reply reply) OnReply(reply, frame.Part);
            }

            if (frame.Events.Count > 0 || frame.Reset || frame.EndsWatch) Acknowledge();
        }

        private void OnReply(Reply reply, Part part)
        {
            // A logout may still be polled after Dispose, which has already failed the call that this reply is for.
            if (isDisposed) return;
            if (!calls.Settle(part, reply.Number, out var waiter)) return;

            if (reply.Refusal is not null) Post(waiter?.Fail ?? listeners.Refused, reply.Refusal);
            else if (waiter is not null) Post(waiter.Resolve, reply.Value ?? Value.Nil);
        }

        private void Interrupt(ClosedException cause)
        {
            calls.Interrupt();
            Post(listeners.Interrupted, cause);
        }

        private void End(ClosedException cause, long nowMicros)
        {
            isOver = true;
            callbacks.Add(() => FailTasks(cause, nowMicros));
            Post(listeners.Closed, cause);
        }

        private void FailTasks(ClosedException cause, long nowMicros)
        {
            loggedIn.TrySetException(cause);
            foreach (var part in new[] { Part.Base, Part.Avatar, Part.Cell })
            {
                var abandoned = calls.Abandon(part, nowMicros);
                foreach (var (number, waiter) in abandoned.Waiters) waiter.Fail(cause.ForCall(abandoned.OutcomeOf(number)));
            }
        }

        private void Acknowledge() => Connection.Acknowledge(deduplicator.Acks(world.Watched));

        /// <summary>Queues a call of one of the game's listeners.</summary>
        private void Post<T>(Action<T> listener, T argument) => callbacks.Add(() => listener(argument));

        internal struct Listeners
        {
            public Action<int> Queued;
            public Action<string> Notice;
            public Action<RefusalException> Refused;
            public Action<ServerCall> Called;
            public Action<ClosedException> Interrupted;
            public Action Resumed;
            public Action<ClosedException> Closed;
        }
    }
}
