#nullable enable

namespace Cellmesh.Wire
{
    using System.IO;

    /// <summary>A reply, or a call from the server.</summary>
    internal abstract class Event
    {
        /// <summary>Null for an event from a newer Cellmesh.</summary>
        public static Event? Read(ProtoReader reader)
        {
            Event? body = null;
            while (reader.Next())
            {
                switch (reader.FieldNumber)
                {
                    case EventFields.Reply: body = new Reply(reader.Message); break;
                    case EventFields.Call: body = new ServerCall(reader.Message); break;
                }
            }
            return body;
        }
    }

    internal sealed class Reply : Event
    {
        public readonly ulong Number;
        public readonly Value? Value;
        public readonly RefusalException? Refusal;

        public Reply(ProtoReader reader)
        {
            while (reader.Next())
            {
                switch (reader.FieldNumber)
                {
                    case ReplyFields.Number:
                        Number = reader.UInt64;
                        break;
                    // These two are a oneof, so the later one counts.
                    case ReplyFields.Value:
                        Value = Unpacker.Unpack(reader.Bytes);
                        Refusal = null;
                        break;
                    case ReplyFields.Refusal:
                        Refusal = ReadRefusal(reader.Message);
                        Value = null;
                        break;
                }
            }
            if (Value is null && Refusal is null) throw new InvalidDataException("a reply has no outcome");
        }

        private static RefusalException ReadRefusal(ProtoReader reader)
        {
            var code = "";
            var reason = "";
            var cause = "";
            var detail = Value.Nil;
            var outcome = CallOutcome.Unknown;
            while (reader.Next())
            {
                switch (reader.FieldNumber)
                {
                    case RefusalFields.Code: code = reader.String; break;
                    case RefusalFields.Reason: reason = reader.String; break;
                    case RefusalFields.Cause: cause = reader.String; break;
                    case RefusalFields.Detail when !reader.Bytes.IsEmpty: detail = Unpacker.Unpack(reader.Bytes); break;
                    case RefusalFields.Outcome: outcome = ToOutcome(reader.UInt64); break;
                }
            }
            return new RefusalException(code, reason, outcome, cause.Length == 0 ? null : cause, detail);
        }

        private static CallOutcome ToOutcome(ulong number) => number switch
        {
            (ulong)Outcome.Ran => CallOutcome.Ran,
            (ulong)Outcome.NotRun => CallOutcome.NotRun,
            _ => CallOutcome.Unknown,
        };
    }

    internal sealed class ServerCall : Event
    {
        public readonly string Name = "";
        public readonly Value Args = Value.Nil;

        public ServerCall(ProtoReader reader)
        {
            while (reader.Next())
            {
                switch (reader.FieldNumber)
                {
                    case ServerCallFields.Name: Name = reader.String; break;
                    case ServerCallFields.Args: Args = Unpacker.Unpack(reader.Bytes); break;
                }
            }
        }
    }
}
