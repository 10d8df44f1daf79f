// Generated from proto/cellmesh/client/v1/client.proto by `npm run generate` in clients/web. Do not edit.

namespace Cellmesh.Wire
{
    internal enum Part
    {
        Base = 1,
        Cell = 2,
        Avatar = 3,
        Watched = 4,
    }

    internal enum Outcome
    {
        Unknown = 0,
        Ran = 1,
        NotRun = 2,
    }

    internal static class ProtocolVersion
    {
        public const int Current = 1;
    }

    internal static class Capability
    {
        public const int Resume = 1;
        public const int SkipTicks = 2;
    }

    internal static class TickFraction
    {
        public const int Steps = 256;
    }

    internal static class Limit
    {
        public const int MessageBytes = 65536;
        public const int ArgumentDepth = 32;
        public const int ArgumentItems = 4096;
        public const int DefaultCallsPerSecond = 200;
        public const int CallsBurst = 2000;
        public const int UnconfirmedCalls = 1000;
    }

    internal static class ValueExtension
    {
        public const int Entity = 1;
        public const int WideUint = 2;
        public const int WideInt = 3;
    }

    internal static class EditKind
    {
        public const int Added = 0;
        public const int Removed = 1;
        public const int Replaced = 2;
        public const int Modified = 3;
    }

    internal static class MoveFlag
    {
        public const int X = 1;
        public const int Y = 2;
        public const int Z = 4;
        public const int Facing = 8;
    }

    internal static class HeadBits
    {
        public const int EditKind = 2;
        public const int MoveFlags = 4;
    }

    internal static class ClientMessageFields
    {
        public const int Hello = 1;
        public const int Call = 2;
        public const int Ping = 3;
        public const int Logout = 4;
    }

    internal static class ServerMessageFields
    {
        public const int Welcome = 1;
        public const int Frame = 2;
        public const int Pong = 3;
        public const int Close = 4;
        public const int Control = 5;
        public const int Queued = 6;
        public const int Notice = 7;
    }

    internal static class HelloFields
    {
        public const int Version = 1;
        public const int Capabilities = 2;
        public const int GuestToken = 3;
        public const int Name = 4;
        public const int Resume = 5;
        public const int IdToken = 6;
    }

    internal static class ResumeFields
    {
        public const int Token = 1;
        public const int Attempt = 2;
        public const int Control = 3;
    }

    internal static class QueuedFields
    {
        public const int Position = 1;
    }

    internal static class WelcomeFields
    {
        public const int Version = 1;
        public const int Capabilities = 2;
        public const int GuestToken = 3;
        public const int Entity = 4;
        public const int ResumeToken = 5;
        public const int ServerMicros = 6;
        public const int CallsPerSecond = 7;
    }

    internal static class NoticeFields
    {
        public const int Text = 1;
    }

    internal static class ControlFields
    {
        public const int Turn = 1;
        public const int Entity = 2;
        public const int Stamp = 3;
    }

    internal static class CallFields
    {
        public const int Part = 1;
        public const int Number = 2;
        public const int Name = 3;
        public const int Args = 4;
        public const int WantsReply = 5;
        public const int Turn = 6;
        public const int DrawnTick = 7;
    }

    internal static class PingFields
    {
        public const int Nonce = 1;
        public const int Acks = 2;
        public const int Turn = 3;
        public const int Welcomed = 4;
    }

    internal static class AckFields
    {
        public const int Part = 1;
        public const int Entity = 2;
        public const int Event = 3;
    }

    internal static class PongFields
    {
        public const int Nonce = 1;
        public const int ServerMicros = 2;
    }

    internal static class CloseFields
    {
        public const int Code = 1;
        public const int Reason = 2;
    }

    internal static class FrameFields
    {
        public const int Part = 1;
        public const int Tick = 2;
        public const int LastCall = 3;
        public const int Reset = 4;
        public const int Schema = 5;
        public const int Space = 6;
        public const int Leaves = 7;
        public const int Enters = 8;
        public const int Moves = 9;
        public const int Updates = 10;
        public const int Events = 11;
        public const int Entity = 12;
        public const int FirstEvent = 13;
        public const int Upgraded = 14;
        public const int InputAck = 15;
    }

    internal static class InputAckFields
    {
        public const int LastCall = 1;
        public const int Spare = 2;
        public const int X = 3;
        public const int Y = 4;
        public const int Z = 5;
    }

    internal static class SpaceFields
    {
        public const int Name = 1;
        public const int TickHz = 2;
        public const int Precision = 3;
        public const int ViewRadius = 4;
        public const int Entity = 5;
        public const int Rewinds = 6;
    }

    internal static class EnterFields
    {
        public const int ShortId = 1;
        public const int Entity = 2;
        public const int Kind = 3;
        public const int Pose = 4;
        public const int Edits = 5;
    }

    internal static class PoseFields
    {
        public const int X = 1;
        public const int Y = 2;
        public const int Z = 3;
        public const int Facing = 4;
    }

    internal static class UpdateFields
    {
        public const int ShortId = 1;
        public const int Edits = 2;
    }

    internal static class EventFields
    {
        public const int Reply = 1;
        public const int Call = 2;
    }

    internal static class ReplyFields
    {
        public const int Number = 1;
        public const int Value = 2;
        public const int Refusal = 3;
    }

    internal static class RefusalFields
    {
        public const int Code = 1;
        public const int Reason = 2;
        public const int Cause = 3;
        public const int Detail = 4;
        public const int Outcome = 5;
    }

    internal static class ServerCallFields
    {
        public const int Name = 1;
        public const int Args = 2;
    }

    internal static class SchemaFields
    {
        public const int Game = 1;
        public const int Kinds = 2;
    }

    internal static class KindFields
    {
        public const int Name = 1;
        public const int Fields = 2;
        public const int Calls = 3;
    }

    internal static class FieldFields
    {
        public const int Component = 1;
        public const int Name = 2;
        public const int Shape = 3;
    }

    internal static class ExposedCallFields
    {
        public const int Name = 1;
        public const int Part = 2;
        public const int Args = 3;
        public const int Reply = 4;
    }

    internal static class ShapeFields
    {
        public const int Type = 1;
        public const int Name = 2;
        public const int Members = 3;
    }

    internal static class MemberFields
    {
        public const int Name = 1;
        public const int Shape = 2;
    }
}
