#nullable enable

namespace Cellmesh.Net
{
    using System;
    using System.Collections.Generic;
    using System.IO;
    using Cellmesh.Wire;

    // Keeps a session going over one connection after another. "Resume" in docs/protocol.md has the server's side.
    //
    // | State       | Known by             | On Welcome     | When the connection ends                           |
    // |-------------|----------------------|----------------|----------------------------------------------------|
    // | logging in  | None of those below  | Connected      | Ended                                              |
    // | connected   | IsConnected          | Protocol error | Resuming if the cause is transient, or else ended  |
    // | resuming    | outage               | Connected      | The same, until Login.ResumeFor has passed         |
    // | logging out | logoutDeadlineMicros | Protocol error | Ended. It also ends at that deadline               |
    // | ended       | End                  |                |                                                    |
    //
    // Invariants:
    // - At most one connection is open.
    // - Each resume has a higher attempt number than the last, so that the server cannot let a stale one replace it.
    // - Calls are sent only while connected. The caller keeps the others, and sends them after the next Welcome.
    // - `interrupted` runs once for each outage, however many attempts that takes. End is set once.
    //
    // Each poll calls Collect, then TryNext until that returns false, and then Maintain.
    internal sealed class ResumableConnection
    {
        private const long BackoffMicrosFirst = 50_000;
        private const long BackoffMicrosMax = 1_000_000;
        private const long LogoutMicrosMax = 2_000_000;

        private readonly Queue<(byte[] Bytes, long ArrivalMicros)> inbox = new Queue<(byte[], long)>();

        /// <summary>Seeded explicitly: Mono seeds by the time, so all the clients of a dead gate would get the same jitter.</summary>
        private readonly Random random = new Random(Guid.NewGuid().GetHashCode());
        private readonly Login login;
        private readonly Func<byte[], IConnection> dial;
        private readonly Action<ClosedException> interrupted;
        private IConnection? connection;

        /// <summary>Why the present connection has ended. It is acted on once the inbox is empty.</summary>
        private ClosedException? failure;

        /// <summary>From the last Welcome. It is empty before that, and if the session cannot resume.</summary>
        private byte[] resumeToken = Array.Empty<byte>();

        /// <summary>The last one received, which a resume must give back.</summary>
        private Control? control;
        private IReadOnlyList<Ack> acks = Array.Empty<Ack>();
        private uint resumeAttempt;
        private Outage? outage;
        private long? logoutDeadlineMicros;

        public ResumableConnection(Login login, Func<byte[], IConnection> dial, Action<ClosedException> interrupted)
        {
            this.login = login;
            this.dial = dial;
            this.interrupted = interrupted;
            connection = dial(ClientMessage.Hello(login));
        }

        /// <summary>Whether the game has welcomed the present connection.</summary>
        public bool IsConnected { get; private set; }

        /// <summary>Why the session ended, once it has.</summary>
        public ClosedException? End { get; private set; }

        /// <summary>Why no more calls can be made, if the session has ended or is logging out.</summary>
        public ClosedException? ClosedToCalls => End ?? (IsLoggingOut ? ClosedException.ByClient() : null);

        /// <summary>How many handovers the session has had. Calls and pings carry it, so that the gate can drop stale ones.</summary>
        public uint Turn => control?.Turn ?? 0;

        private bool IsLoggingOut => logoutDeadlineMicros is not null;

        /// <summary>Fills the inbox with what has arrived so far. A poll handles no more, so that it always ends.</summary>
        public void Collect() => failure = connection?.Take(inbox);

        /// <summary>Decodes the next message in the inbox. The message is null if it is from a newer Cellmesh.</summary>
        public bool TryNext(long nowMicros, out ServerMessage? message, out long arrivalMicros)
        {
            if (!inbox.TryDequeue(out var next))
            {
                message = null;
                arrivalMicros = 0;
                return false;
            }

            message = ServerMessage.Read(next.Bytes);
            arrivalMicros = next.ArrivalMicros;
            Observe(message, nowMicros);
            return true;
        }

        /// <summary>
        /// Acts on a broken connection and on deadlines. It comes after the messages, because a connection's last message may be
        /// a Close, which gives the real cause.
        /// </summary>
        public void Maintain(long nowMicros)
        {
            if (End is not null) return;

            if (failure is not null) OnConnectionClosed(failure, nowMicros);
            else if (nowMicros >= logoutDeadlineMicros) Stop();
            else if (connection is null && nowMicros >= outage?.RetryAtMicros) Redial();
        }

        /// <summary>The message is dropped unless it is connected.</summary>
        public void Send(byte[] message)
        {
            if (IsConnected) connection?.Send(message);
        }

        /// <summary>Sets what the pings acknowledge, on this connection and on later ones.</summary>
        public void Acknowledge(IReadOnlyList<Ack> acks)
        {
            this.acks = acks;
            connection?.Acknowledge(new AckState(acks, Turn, IsConnected));
        }

        /// <summary>Waits for the gate to hang up, because closing a socket with unread input could discard the logout.</summary>
        public void LogOut(long nowMicros)
        {
            if (IsLoggingOut) return;

            logoutDeadlineMicros = nowMicros + LogoutMicrosMax;
            if (IsConnected) Send(ClientMessage.Logout());
            else Stop();
        }

        /// <summary>A logout that is under way ends the connection by itself, and must not be cut short.</summary>
        public void StopUnlessLoggingOut()
        {
            if (!IsLoggingOut) Stop();
        }

        public void Stop(ClosedException? cause = null)
        {
            End ??= cause ?? ClosedException.ByClient();
            Disconnect();
        }

        /// <summary>Whether another connection may succeed.</summary>
        private static bool IsTransient(ClosedException cause) =>
            cause.Code is "unreachable" or "connection_lost" or "not_polled" or "shutting_down" or "unavailable" or "timeout";

        private void Observe(ServerMessage? message, long nowMicros)
        {
            switch (message)
            {
                case Welcome when IsConnected:
                    throw new InvalidDataException("it is a second welcome");
                case Frame or Control when !IsConnected:
                    throw new InvalidDataException("it came before the welcome");
                case Welcome welcome:
                    resumeToken = welcome.ResumeToken;
                    outage = null;
                    IsConnected = true;
                    break;
                case Control handover:
                    control = handover;
                    break;
                case Close close:
                    OnConnectionClosed(new ClosedException(close.Code, close.Reason), nowMicros);
                    break;
            }
        }

        private void Redial()
        {
            resumeAttempt++;
            connection = dial(ClientMessage.Resume(login, resumeToken, resumeAttempt, control));
            Acknowledge(acks);
        }

        private void OnConnectionClosed(ClosedException cause, long nowMicros)
        {
            if (IsLoggingOut)
            {
                Stop();
            }
            else if (MayResumeAfter(cause, nowMicros))
            {
                if (IsConnected) interrupted(cause);
                Disconnect();
                ScheduleResume(nowMicros);
            }
            else
            {
                Stop(cause);
            }
        }

        private bool MayResumeAfter(ClosedException cause, long nowMicros)
        {
            if (resumeToken.Length == 0 || !IsTransient(cause)) return false;

            var outageMicros = outage is null ? 0 : nowMicros - outage.SinceMicros;
            return outageMicros < Micros.Of(login.ResumeFor);
        }

        private void ScheduleResume(long nowMicros)
        {
            outage ??= new Outage { SinceMicros = nowMicros, BackoffMicros = BackoffMicrosFirst };

            // The jitter keeps the clients of a dead gate from all coming back at once.
            var jitter = 1 - random.NextDouble() / 2;
            outage.RetryAtMicros = nowMicros + (long)(outage.BackoffMicros * jitter);
            outage.BackoffMicros = Math.Min(outage.BackoffMicros * 2, BackoffMicrosMax);
        }

        private void Disconnect()
        {
            connection?.Dispose();
            connection = null;
            failure = null;
            IsConnected = false;
            inbox.Clear();
        }

        private sealed class Outage
        {
            public long SinceMicros;
            public long BackoffMicros;
            public long RetryAtMicros;
        }
    }
}
