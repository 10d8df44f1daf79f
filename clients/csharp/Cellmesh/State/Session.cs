#nullable enable

namespace Cellmesh.State
{
    using System;
    using System.IO;
    using System.Threading.Tasks;
    using Cellmesh.Net;
    using Cellmesh.Wire;

    /// <summary>Gives each message to the part of the client that it concerns. It has no socket, thread or clock.</summary>
    internal sealed class Session
    {
        public readonly Link Link;
        public readonly ServerClock Clock = new ServerClock();
        private readonly TaskCompletionSource<bool> loggedIn = new TaskCompletionSource<bool>();
        private readonly Tally tally = new Tally();
        private readonly Calls calls;
        private readonly World world;
        private readonly Callbacks callbacks;
        private readonly Listeners listeners;
        private bool isOver;
        private bool isDisposed;

        public Session(Login login, Func<byte[], IConnection> dial, World world, Callbacks callbacks, Listeners listeners)
        {
            (this.world, this.callbacks, this.listeners, calls) = (world, callbacks, listeners, new Calls(login.CallsPerSecond));
            Link = new Link(login, dial, Interrupt);
        }

        public Task LoggedIn => loggedIn.Task;
        public bool IsWelcomed { get; private set; }
        public string? GuestToken { get; private set; }

        public void Poll(long nowMicros)
        {
            if (isOver) return;
            Link.Collect();
            while (TakeNext(nowMicros)) callbacks.Run();
            world.Advance(nowMicros);
            Link.Maintain(nowMicros);
            foreach (var waiter in calls.TakeOverdue(nowMicros))
            {
                Tell(waiter.Fail, new RefusalException("timeout", "The call was not answered in time.", CallOutcome.Unknown));
            }
            if (Link.End is ClosedException cause) End(cause, nowMicros);
            callbacks.Run();
        }

        public void Call(string name, Value args, UnknownNames unknownNames, Waiter? waiter, long nowMicros)
        {
            if (Link.NoMoreCalls is ClosedException cause) throw cause.ForCall(CallOutcome.NotRun);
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
            Link.Send(calls.Begin(call.Part, Link.Turn, name, checkedArgs, waiter, nowMicros));
        }

        /// <summary>Fails the tasks here and now, because nobody need poll a client that has been disposed of.</summary>
        public void Dispose(long nowMicros)
        {
            isDisposed = true;
            Link.Drop();
            FailTasks(Link.End ?? Link.ByClient(), nowMicros);
        }

        private static RefusalException NotInControl(CallOutcome outcome) =>
            new RefusalException("not_in_control", "The game has handed the client to another entity.", outcome);

        private bool TakeNext(long nowMicros)
        {
            try
            {
                if (!Link.Next(nowMicros, out var message, out var arrivalMicros)) return false;
                switch (message)
                {
                    case Welcome welcome: Take(welcome, arrivalMicros, nowMicros); break;
                    case Control control: Take(control, nowMicros); break;
                    case Frame { Part: >= Part.Base and <= Part.Watched } frame: Take(frame, arrivalMicros, nowMicros); break;
                    case Pong pong: Clock.TakePong(pong.ServerMicros, (long)pong.Nonce, arrivalMicros); break;
                    case Queued queued: Tell(listeners.Queued, (int)queued.Position); break;
                    case Notice notice: Tell(listeners.Notice, notice.Text); break;
                }
                return true;
            }
            catch (InvalidDataException error)
            {
                callbacks.Discard();
                Link.Stop(Link.BadMessage(error));
                return false;
            }
        }

        private void Take(Welcome welcome, long arrivalMicros, long nowMicros)
        {
            Clock.TakeWelcome(welcome.ServerMicros, arrivalMicros);
            // Before any callback runs, for its calls must come after these.
            foreach (var call in calls.Connect(welcome.CallsPerSecond, nowMicros)) Link.Send(call);
            if (IsWelcomed) callbacks.Add(listeners.Resumed);
            else if (welcome.GuestToken.Length > 0) GuestToken = welcome.GuestToken;
            IsWelcomed = true;
            world.Welcome(welcome.Entity);
            Acknowledge();
        }

        private void Take(Control control, long nowMicros)
        {
            tally.HandOver();
            RefuseAtHandover(calls.Abandon(Part.Avatar, nowMicros));
            RefuseAtHandover(calls.Abandon(Part.Cell, nowMicros));
            world.HandOver(control.Entity);
            Acknowledge();
        }

        private void RefuseAtHandover(PartCalls abandoned)
        {
            foreach (var (number, waiter) in abandoned.Waiters) Tell(waiter.Fail, NotInControl(abandoned.OutcomeOf(number)));
            foreach (var call in abandoned.Unconfirmed)
            {
                if (call.Waiter is not null) continue;
                var reason = $"The game handed the client to another entity before it confirmed {call.Name}.";
                Tell(listeners.Refused, new RefusalException("not_in_control", reason, abandoned.OutcomeOf(call.Number)));
            }
        }

        private void Take(Frame frame, long arrivalMicros, long nowMicros)
        {
            world.Apply(frame, arrivalMicros);
            if (!LoggedIn.IsCompleted && world.Account is not null) callbacks.Add(() => loggedIn.TrySetResult(true));
            calls.Confirm(frame.Part, frame.LastCall, nowMicros);
            foreach (var body in tally.Take(frame))
            {
                if (body is ServerCall call) Tell(listeners.Called, call);
                else if (body is Reply reply) Take(reply, frame.Part);
            }
            if (frame.Events.Count > 0 || frame.Reset || frame.EndsWatch) Acknowledge();
        }

        private void Take(Reply reply, Part part)
        {
            // A logout may still be polled after Dispose, which has already failed the call that this reply is for.
            if (isDisposed) return;
            if (!calls.Settle(part, reply.Number, out var waiter)) return;
            if (reply.Refusal is not null) Tell(waiter?.Fail ?? listeners.Refused, reply.Refusal);
            else if (waiter is not null) Tell(waiter.Answer, reply.Value ?? Value.Nil);
        }

        private void Interrupt(ClosedException cause)
        {
            calls.Interrupt();
            Tell(listeners.Interrupted, cause);
        }

        private void End(ClosedException cause, long nowMicros)
        {
            isOver = true;
            callbacks.Add(() => FailTasks(cause, nowMicros));
            Tell(listeners.Closed, cause);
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

        private void Acknowledge() => Link.Acknowledge(tally.Acks(world.Watched));

        private void Tell<T>(Action<T> listener, T news) => callbacks.Add(() => listener(news));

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
